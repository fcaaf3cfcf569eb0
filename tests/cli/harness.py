"""Runs the program named by $TENSAN in a scratch folder."""

import os
import pathlib
import shlex
import subprocess
import sys
import tempfile
import unittest

import numpy as np

DTYPES = ["bool", "uint8", "int8", "int32", "int64", "float16", "float32", "float64",
          "complex64", "complex128"]


def random_array(shape, dtype):
    generator = np.random.default_rng(0)
    values = generator.normal(size=shape)
    if np.dtype(dtype).kind == "c":
        return (values + 1j * generator.normal(size=shape)).astype(dtype)
    if np.dtype(dtype).kind == "f":
        return np.asarray(values, dtype)
    return generator.integers(0, 2 if dtype == "bool" else 100, shape).astype(dtype)


class CliTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = pathlib.Path(folder.name)

    def save(self, **arrays):
        for name, array in arrays.items():
            np.save(self.folder / f"{name}.npy", array)

    def load(self, name):
        return np.load(self.folder / f"{name}.npy")

    def start(self, arguments, **options):
        result = subprocess.run([os.environ["TENSAN"], *shlex.split(arguments)], cwd=self.folder,
                                capture_output=True, timeout=120, check=False, **options)
        if result.returncode not in (0, 2):  # An assertion would mangle the report.
            print("\n" + result.stderr.decode(errors="replace"), file=sys.stderr)
        return result

    def succeed(self, arguments, **options):
        result = self.start(arguments, **options)
        self.assertEqual((result.returncode, result.stderr.decode()), (0, ""))
        return result.stdout

    def assert_same(self, actual, expected):
        self.assertEqual((actual.dtype.name, actual.shape), (expected.dtype.name, expected.shape))
        np.testing.assert_array_equal(actual, expected)
