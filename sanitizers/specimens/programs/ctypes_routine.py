# expect: blas-short-array routine=dscal argument=x | in Python:.*in größe .*ctypes_routine.py:12
# A routine that is looked up by name is given more elements than the array has.
import ctypes
import os

import numpy as np

blas = ctypes.CDLL("libblas.so.3")


def größe(count, x):
    blas.cblas_dscal(count, ctypes.c_double(2), ctypes.c_void_p(x.ctypes.data), 1)


größe(200 if os.getenv("FIXED") else 201, np.ones(200))
