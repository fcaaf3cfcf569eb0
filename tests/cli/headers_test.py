"""A .npy header means what it means to NumPy, however it is spelled."""

import collections
import itertools
import string
import struct
import warnings

import numpy as np

from harness import DTYPES, CliTest

DATA = bytes([1, 0, 0, 1, 1, 1, 0, 0, 0, 1, 0, 1, 1, 0, 1, 1, 0] * 12)  # Valid in every dtype.

# Type names that only NumPy 1 or only NumPy 2 accepts.
ONE_VERSION = {"n": "int64", ">n": ">i8", "float_": "float64", "complex_": "complex128",
               "bool8": "bool", "int0": "int64", "cfloat": "complex128",
               "singlecomplex": "complex64", "f4,": "float32"}

ODD_DESCRIPTORS = [
    "f08", "f+8", "f 8", "f8 ", " f8", "<float64", "Float64", "!f8", "d8", "?1", "i0", "f-8", "<",
    "1f8", "()f8", "(1,)f8", "(1,1)>i4", ">1f8", "1>f8", "<1>f8", "1float64", ">1float64", "1 f8",
    "2f8", "(1)f8", "f8,f8", "\x0c", "\x00", "uint16", "g", "U3", "M8[s]", "O", b"f8", None, 8,
    ("<f8", ()), (">f4", 1), ("f8", (1, 1)), ("f8", [1]), (("i4", ()), 1), ("f8", 2), ("f8",),
    ("f8", "i8"), ("f8", "i4"), ("f8", None), [("", "<f8")]]

SHAPES = ["()", "(+2, 3)", "(0x2, 0b11)", "(0o2,)", "(1_0, 0)", "(00,)", "(-0,)", "((2), 3,)",
          "((2,))", "(2L, 3L)", "(2)", "[2]", "(02,)", "(2.0,)", "(1__0,)", "(--2,)", "('2',)"]

SPELLINGS = [
    "{'descr': '>f4', 'fortran_order': True, 'shape': (2, 3)}  # A comment",
    "# A comment\n{'descr': '>f4',  # Another\r\n 'fortran_order':\tTrue,\f'shape': (2,\\\n3),}",
    "({'descr': ('>f4'), 'fortran_order': (True), 'shape': (2, 3)})",
    """{U"descr": '>' "f4", r'fortran_order': True, '''shape''': (2, 3)}""",
    r"{'\x64escr': '\76\u0066\U00000034', 'fortran_order': False, 'shape': (2, 3)}",
    "{'descr': 'O', 'shape': None, 'descr': 'f4', 'fortran_order': False, 'shape': (2, 3)}",
    "{'descr': 'f4', 'fortran_order': 0, 'shape': (2, 3)}",
    "{'descr': 'f4', 'fortran_order': false, 'shape': (2, 3)}",
    "{'descr': 'f4', 'fortran_order': False, 'shape': (2, 3), 'more': 1}",
    "{'descr': 'f4' 'fortran_order': False, 'shape': (2, 3)}",
    "['descr', 'f4']"]


def header(descr, shape="(2, 3)"):
    return f"{{'descr': {descr!r}, 'fortran_order': False, 'shape': {shape}}}"


class Headers(CliTest):
    def write(self, name, text):
        """Returns what NumPy makes of the file, if that has one of our dtypes."""
        encoded = text.encode()
        (self.folder / f"{name}.npy").write_bytes(
            b"\x93NUMPY\1\0" + struct.pack("<H", len(encoded)) + encoded + DATA)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                array = self.load(name)
        except Exception:  # NumPy lets the errors of Python's parser through.
            return None
        return array if array.dtype.name in DTYPES else None

    def assert_as_numpy(self, texts):
        for text in texts:
            with self.subTest(header=text):
                expected = self.write("a", text)
                result = self.start("op tile a.npy reps= -o out.npy")
                self.assertEqual(result.returncode, 2 if expected is None else 0, result.stderr)
                if expected is None:
                    self.assertRegex(result.stderr.decode(), "'a.npy': .*(expected|not|unknown)")
                else:
                    self.assert_same(self.load("out"), expected)

    def test_every_name_letter_and_size(self):
        codes = [name for name in np.sctypeDict if isinstance(name, str)]
        codes += ["?", *string.ascii_letters]
        codes += [f"{kind}{size}" for kind in "biufc" for size in (1, 2, 4, 8, 16)]
        files = collections.defaultdict(dict)
        for i, (order, code) in enumerate(itertools.product(["", *"<>=|"], codes)):
            array = self.write(str(i), header(order + code))
            if array is not None:
                files[array.dtype.name][f"{i}.npy"] = array
        self.assertCountEqual(files, DTYPES)
        for arrays in files.values():
            self.succeed(f"op concatenate {' '.join(arrays)} -o out.npy")
            self.assert_same(self.load("out"), np.concatenate(list(arrays.values())))

    def test_names_of_either_version(self):
        for name, meaning in ONE_VERSION.items():
            with self.subTest(name=name):
                self.write("a", header(name))
                self.succeed("op tile a.npy reps= -o out.npy")
                self.assert_same(self.load("out"), self.write("b", header(meaning)))

    def test_odd_descriptors(self):
        self.assert_as_numpy(header(descr) for descr in ODD_DESCRIPTORS)

    def test_shapes(self):
        self.assert_as_numpy(header("<i4", shape) for shape in SHAPES)

    def test_spellings(self):
        self.assert_as_numpy(SPELLINGS)
