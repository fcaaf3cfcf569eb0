# expect polled: env-race | in Python:.*python_environment.py:29.*read here:.*in poll\b
# expect idle_pools: nothing
# Native code reads the environment, without Python's lock, while os.environ is edited.
import concurrent.futures
import ctypes
import os
import sys
import threading
import time

import numpy as np

getenv = ctypes.CDLL(None).getenv
os.environ["MODE"] = "first"
stop = threading.Event()


def poll():
    while not stop.wait(0.001):
        getenv(b"PAUSE")


if sys.argv[1] == "polled":
    poller = threading.Thread(target=poll)
    poller.start()
    time.sleep(0.1)
    if os.getenv("FIXED"):
        stop.set(), poller.join()
    os.environ["MODE"] = "second"
    stop.set()
else:
    np.ones((300, 300)) @ np.ones((300, 300))
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        for step in range(3):
            list(pool.map(getenv, [b"MODE"] * 20))
            os.environ[f"STEP{step}"] = "done"
