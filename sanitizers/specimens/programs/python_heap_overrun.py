# expect small large: heap-overflow | went 1 byte past.*allocated here:
#   .*in Python:.*in make_buffer \S+python_heap_overrun.py:15\n
# expect guarded: heap-overflow | a write at byte 4096
#   .*in Python:.*in <module>.*allocated here:.*in make_buffer
# flags guarded: --heap=guard
# Native code writes one byte more than the array has.
import ctypes
import os
import sys

import numpy


def make_buffer(size):
    return numpy.empty(size, numpy.uint8)


size = 100 if sys.argv[1] == "small" else 4096
buffer = make_buffer(size)
ctypes.memset(buffer.ctypes.data + size - ("FIXED" in os.environ), 0, 1)
