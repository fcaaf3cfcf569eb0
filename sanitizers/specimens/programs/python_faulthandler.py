# expect: crash | Fatal Python error.*ERROR: tensan: crash.*read of address 0x8
#   .*in Python:.*in load_batch
# Python's own handler comes first, in a worker thread of a forked child.
import ctypes
import faulthandler
import os
import threading


def load_batch():
    if not os.getenv("FIXED"):
        ctypes.string_at(8)


faulthandler.enable()
if os.fork() == 0:
    worker = threading.Thread(target=load_batch)
    worker.start()
    worker.join()
    os._exit(0)
os.wait()
