# waits: for a lock, a task or a queue
# expect relock: deadlock severity=warning | waits for a Python lock.*already holds
# expect two_orders: deadlock | for a Python lock.*in your code: \S+ in transfer.*two orders
# expect starved_pool: deadlock | waits for the result of a task.*in outer \S+standstills.py
# expect task_not_done: deadlock | for a queue's tasks to be done.*task_done
# expect full_queue: deadlock | for room in a full queue
# expect skipped_barrier: deadlock | waits at a barrier
# expect no_producer: deadlock | for an item from a queue
# expect left_at_exit: deadlock | at exit for another thread to end
# expect wait_in_import: deadlock | to finish importing a module
# expect until_interrupt until_own_interrupt until_alarm slow_task: nothing
# Python threads that wait for each other, in ways that only Ctrl-C would end.
import concurrent.futures
import importlib
import os
import pathlib
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time

FIXED = "FIXED" in os.environ
LONG_SECONDS = 4


def start(function, *arguments, daemon=True):
    thread = threading.Thread(target=function, args=arguments, daemon=daemon)
    thread.start()
    return thread


def relock():
    lock = threading.RLock() if FIXED else threading.Lock()
    with lock:
        lock.acquire()


def two_orders():
    locks, meeting = [threading.RLock(), threading.RLock()], threading.Barrier(1 if FIXED else 2)

    def transfer(first, second):
        with first:
            meeting.wait()
            with second:
                pass

    for thread in [start(transfer, *locks), start(transfer, *(locks if FIXED else locks[::-1]))]:
        thread.join()


def starved_pool():
    def outer():
        return pool.submit(int).result()

    with concurrent.futures.ThreadPoolExecutor(2 if FIXED else 1) as pool:
        pool.submit(outer).result()


def task_not_done():
    tasks = queue.Queue()
    tasks.put(1)
    start(lambda: tasks.get() and FIXED and tasks.task_done())
    tasks.join()


def full_queue():
    batches = queue.Queue(1)
    start(lambda: [batches.get() for _ in range(3 if FIXED else 1)])
    for batch in range(3):
        batches.put(batch)


def skipped_barrier():
    barrier = threading.Barrier(2)
    start(barrier.wait if FIXED else int)
    barrier.wait()


def no_producer():
    batches = queue.Queue()
    start(lambda: FIXED and batches.put(1))
    batches.get()


def left_at_exit():
    tasks = queue.Queue()
    if FIXED:
        tasks.put(None)
    start(tasks.get, daemon=False)


def wait_in_import():
    code = "import importlib, threading\n"
    code += "thread = threading.Thread(target=importlib.import_module, args=[__name__])\n"
    with tempfile.TemporaryDirectory() as folder:
        code += f"thread.start(), {FIXED} or thread.join()"
        pathlib.Path(folder, "eager.py").write_text(code)
        sys.path.append(folder)
        importlib.import_module("eager").thread.join()


def interrupt_later():
    # Without an environment, the helper has no checker.
    script = f"/bin/sleep {LONG_SECONDS}; kill -INT {os.getpid()}"
    return subprocess.Popen(["/bin/sh", "-c", script], env={})


def until_interrupt():
    interrupt_later()
    try:
        queue.Queue().get()
    except KeyboardInterrupt:
        pass


def until_own_interrupt():
    stop = concurrent.futures.Future()
    signal.signal(signal.SIGINT, lambda *_: stop.set_result(None))
    interrupt_later()
    stop.result()


def until_alarm():
    lock = threading.Lock()
    signal.signal(signal.SIGALRM, lambda *_: lock.release())
    signal.alarm(LONG_SECONDS)
    with lock:
        lock.acquire()


def slow_task():
    concurrent.futures.ThreadPoolExecutor(1).submit(time.sleep, LONG_SECONDS).result()


globals()[sys.argv[1]]()
