# expect: heap-overflow | a heap block of 5000 bytes.*in make_buffer.*tensan: crash.*in clear
# A write runs to the end of the heap, and through the loader's records of later libraries.
import ctypes
import os

libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p


def make_buffer():
    return libc.malloc(5000)


def clear(address, size):
    ctypes.memset(address, 0, size)


buffer = make_buffer()
for name in ("libanl.so.1", "libresolv.so.2", "libutil.so.1", "libstdc++.so.6"):
    ctypes.CDLL(name)
clear(buffer, 5000 if "FIXED" in os.environ else 1 << 30)
