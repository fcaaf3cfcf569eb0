# waits: for another process
# expect unread_output: deadlock severity=warning | 2 processes wait for each other
#   .*full pipe.*in your code: \S+standoffs.py:\d+ in unread_output.*communicate
# expect unread_queue unread_queue_with_server: deadlock | to write to a full pipe.*before join
# expect killed_worker killed_worker_with_server: deadlock | processes wait for each other
#   .*in killed_worker.*that died
# expect dead_sender: deadlock | only it could do.*to read from a socket
# expect idle_pool slow_worker idle_event_loop: nothing
# Python processes that wait for each other.
import asyncio
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time

FIXED = "FIXED" in os.environ
LONG_SECONDS = 4


def unread_output():
    child = subprocess.Popen(["head", "-c", "9999999", "/dev/zero"], stdout=subprocess.PIPE)
    child.communicate() if FIXED else child.wait()


def send_result(results):
    results.put(bytes(9999999))


def unread_queue():
    results = multiprocessing.Queue()
    child = multiprocessing.Process(target=send_result, args=[results])
    child.start()
    if FIXED:
        results.get()
    child.join()


def run_task(number):
    if number == 1 and not FIXED:
        os.kill(os.getpid(), signal.SIGKILL)


def killed_worker():
    with multiprocessing.Pool(3) as pool:
        pool.map(run_task, range(3))


def unread_queue_with_server():
    multiprocessing.set_start_method("forkserver")
    unread_queue()


def killed_worker_with_server():
    multiprocessing.set_start_method("forkserver")
    killed_worker()


def dead_sender():
    own, other = multiprocessing.Pipe()
    multiprocessing.get_context("fork").Process(target=int).start()
    if FIXED:
        other.close()
    try:
        own.recv()
    except EOFError:
        pass


def until_interrupt(idle):
    # Without an environment, the helper has no checker.
    script = f"/bin/sleep 15; kill -INT {os.getpid()}"  # Longer than any check waits.
    subprocess.Popen(["/bin/sh", "-c", script], env={})
    try:
        idle()
    except KeyboardInterrupt:
        pass


def idle_pool():
    with multiprocessing.Pool(2):
        until_interrupt(threading.Event().wait)


def idle_event_loop():
    until_interrupt(asyncio.new_event_loop().run_forever)


def slow_worker():
    with multiprocessing.Pool(2) as pool:
        pool.apply(time.sleep, [LONG_SECONDS])


if __name__ == "__main__":
    globals()[sys.argv[1]]()
