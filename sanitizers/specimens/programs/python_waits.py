# waits: for a thread or a signal
# expect executor: wait-after-fork | in your code: \S+python_waits.py:\d+ in use_executor
#   .*forked here:.*in _worker.*was started here:.*in submit.*'spawn'
# expect stream: wait-after-fork | was here at the fork:.*in write \S+python_waits.py
# expect join_with_gil lock_with_gil: deadlock | for Python's interpreter lock
#   .*release the interpreter lock
# expect wait_with_gil: deadlock | holds Python's interpreter lock, which thread \d+ needs
# expect idle_server idle_child idle_on_event idle_workers: nothing
# Waits of a Python program, which do or do not end.
import concurrent.futures
import ctypes
import io
import multiprocessing
import os
import signal
import sys
import threading
import time
import warnings

FIXED = "FIXED" in os.environ
LONG_SECONDS = 4
warnings.simplefilter("ignore", DeprecationWarning)
forking = multiprocessing.get_context("fork")
libc = ctypes.CDLL(None)
blocking = libc if FIXED else ctypes.PyDLL(None)  # PyDLL keeps the interpreter's lock.


def in_child(function):
    child = forking.Process(target=function)
    child.start()
    child.join()
    sys.exit(child.exitcode)


def executor():
    pool = concurrent.futures.ThreadPoolExecutor(1)
    pool.submit(int).result()

    def use_executor():
        (concurrent.futures.ThreadPoolExecutor(1) if FIXED else pool).submit(int).result()

    in_child(use_executor)


def stream():
    is_writing, may_end = threading.Event(), threading.Event()

    class Sink(io.RawIOBase):
        def writable(self):
            return True

        def write(self, data):
            is_writing.set()
            FIXED or may_end.wait()
            return len(data)

    log = io.BufferedWriter(Sink(), 1)
    writer = threading.Thread(target=log.write, args=[b"progress"], daemon=True)
    writer.start()
    writer.join() if FIXED else is_writing.wait()
    in_child(log.flush)


def join_with_gil():
    thread, has_started = ctypes.c_ulong(), threading.Event()
    work = ctypes.CFUNCTYPE(None)(lambda: (has_started.set(), time.sleep(1)) and None)
    libc.pthread_create(ctypes.byref(thread), None, work, None)
    has_started.wait()
    blocking.pthread_join(thread, None)


def later(first, then):
    has_started = threading.Event()
    threading.Thread(target=lambda: (first(), has_started.set(), time.sleep(1), then())).start()
    has_started.wait()


def lock_with_gil():
    mutex = ctypes.create_string_buffer(64)
    later(lambda: libc.pthread_mutex_lock(mutex), lambda: libc.pthread_mutex_unlock(mutex))
    blocking.pthread_mutex_lock(mutex)


def wait_with_gil():
    mutex, condition = ctypes.create_string_buffer(64), ctypes.create_string_buffer(64)
    libc.pthread_mutex_lock(mutex)
    later(int, lambda: (libc.pthread_mutex_lock(mutex), libc.pthread_cond_signal(condition),
                        libc.pthread_mutex_unlock(mutex)))
    blocking.pthread_cond_wait(condition, mutex)


def idle_server():
    stop = threading.Event()
    signal.signal(signal.SIGALRM, lambda *_: stop.set())
    signal.alarm(LONG_SECONDS)
    stop.wait()


def idle_child():
    threading.Thread(target=threading.Event().wait, daemon=True).start()
    in_child(idle_server)


def idle_on_event():
    threading.Thread(target=threading.Event().wait, daemon=True).start()
    child = forking.Process(target=lambda: threading.Event().wait())
    child.start()
    time.sleep(13)  # Longer than any check waits.
    child.terminate()


def idle_workers():
    threading.Thread(target=threading.Event().wait, daemon=True).start()
    with forking.Pool(3) as pool:
        time.sleep(LONG_SECONDS)
        pool.map(abs, range(9))


globals()[sys.argv[1]]()
