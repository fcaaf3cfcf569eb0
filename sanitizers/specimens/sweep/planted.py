"""A specimen for `tensan sweep`: wrappers with the faults that such wrappers often have.

It loads libplanted.so from its own folder. If that is built with -DFIXED, this is the twin.
"""

import ctypes
import pathlib

import numpy as np

_library = ctypes.CDLL(str(pathlib.Path(__file__).with_name("libplanted.so")))
_FIXED = bool(ctypes.c_int.in_dll(_library, "is_fixed").value)


def _address(array):
    return ctypes.c_void_p(array.ctypes.data)


def _checked(array, rank, convert=np.ascontiguousarray, dtype=np.float64):
    if not isinstance(array, np.ndarray) or array.ndim != rank:
        raise ValueError(f"expected an array of rank {rank}")
    return convert(array, dtype=dtype)


def _dot(x, y):
    return _library.dot(_address(x), _address(y), ctypes.c_long(len(x)))


def inner(x, y):
    """Fault: the lengths are not compared.

    Parameters
    ----------
    x, y : (n,) ndarray
    """
    x, y = _checked(x, 1), _checked(y, 1)
    if _FIXED and len(x) != len(y):
        raise ValueError("x and y differ in length")
    return _dot(x, y)


def energy(x):
    # Fault: any dtype is taken for float64. It has no docstring to learn from.
    x = _checked(x, 1, dtype=np.float64 if _FIXED else None)
    return _dot(x, x)


def norm(x):
    """Fault: the strides are ignored."""
    x = _checked(x, 1, convert=np.ascontiguousarray if _FIXED else np.asarray)
    return _dot(x, x)


def total(x):
    x = _checked(x, 1)
    return _library.sum_by_pairs(_address(x), ctypes.c_long(len(x)))


def largest(x):
    x = _checked(x, 1)
    return _library.largest(_address(x), ctypes.c_long(len(x)))


def last_index(x):
    return _library.last_index(ctypes.c_long(len(_checked(x, 1))))


def exponent(value: float):
    return _library.halvings(ctypes.c_double(value))


def row_or_column_sums(a, axis="columns"):
    """Fault: the result for "rows" has one element for each column, so a tall matrix overruns it.

    Args:
        a (ndarray): of shape `(m, n)`.
        axis (str): "columns" or "rows".
    """
    if not isinstance(axis, str) or axis not in ("columns", "rows"):
        raise ValueError("unknown axis")
    a = _checked(a, 2)
    m, n = a.shape
    ones, sums = np.ones(max(m, n)), np.zeros(m if _FIXED and axis == "rows" else n)
    row_major, transposition = 101, 111 if axis == "rows" else 112
    one, zero = ctypes.c_double(1), ctypes.c_double(0)
    _library.cblas_dgemv(
        row_major, transposition, m, n, one, _address(a), max(n, 1), _address(ones), 1, zero,
        _address(sums), 1,
    )
    return sums


def save(x, filename):
    """The sweep must not call this."""
    pathlib.Path(__file__).with_name("was_called").touch()


def refuse(x):
    raise TypeError("nothing will do")
