"""What the sweep learns from docstrings, the calls that it writes, and how it judges them."""

import itertools
import unittest

import numpy as np
from tensan.sweep import calls, discovery, docstrings, formulas
from tensan.sweep.calls import Alias, Array, Call
from tensan.sweep.doubts import doubts_about
from tensan.sweep.functions import Function, Kind
from tensan.sweep.outcomes import Symptom

F2PY = """x,info = band(kl,ab,b,[uplo,lwork])

Parameters
----------
kl : input int
ab : input rank-2 array('f') with bounds (1 + 2 * kl,n)
b : input rank-1 array('f') with bounds ``(n)``

Other Parameters
----------------
uplo : input bytes, optional
    Default: 'U'
lwork : input int, optional
    Default: MAX(3*n,1)

Returns
-------
b : rank-2 array('f') with bounds (n,n)
"""


def native(docstring):
    """Stands for a function that has no signature."""

    def function(*args, **kwargs):
        pass

    function.__doc__ = docstring
    return function


def learn(name, function):
    return {each.name: each for each in docstrings.parameters_of(name, function)}


class DocstringTest(unittest.TestCase):
    def test_f2py(self):
        found = learn("band", native(F2PY))
        self.assertEqual([name for name in found if not found[name].is_required], ["uplo", "lwork"])
        self.assertEqual(
            (found["ab"].shapes, found["ab"].dtype), ([("1 + 2 * kl", "n")], "float32")
        )
        self.assertEqual(found["b"].shapes, [("n",)])
        self.assertEqual((found["uplo"].kinds, found["uplo"].choices[0]), ([Kind.TEXT], "U"))
        self.assertEqual(found["lwork"].default_formula, "max(3*n,1)")

    def test_google(self):
        text = """
        linalg.fit(A, *, method=None) -> Tensor

        Args:
            A (Tensor): tensor of shape `(*, m, n)`.
            method (str, optional): either `'fast'`
                or `'sure'`.
        """
        found = learn("fit", native(text))
        self.assertEqual((found["A"].shapes, found["A"].is_batched), ([("m", "n")], True))
        self.assertEqual(found["method"].choices, ["fast", "sure"])
        self.assertTrue(found["method"].is_keyword_only)

    def test_numpydoc(self):
        def solve(a, b, level=1):
            """
            Parameters
            ----------
            a : (M, M) array_like
            b : (M,) or (M, K) array_like
            level : {1, 2, 3}, optional
            """

        found = learn("solve", solve)
        self.assertEqual(found["b"].shapes, [("m",), ("m", "k")])
        self.assertEqual(found["level"].choices, [1, 2, 3])

    def test_pybind11(self):
        found = learn("f", native("f(x: numpy.ndarray[numpy.float32[m, n]], k: int = 2) -> None"))
        self.assertEqual((found["x"].kinds, found["x"].dtype), ([Kind.ARRAY], "float32"))
        self.assertEqual((found["k"].kinds, found["k"].is_required), ([Kind.INTEGER], False))

    def test_a_formula_is_only_arithmetic(self):
        self.assertEqual(formulas.evaluate(formulas.parse("MAX(1, n*(n+1)/2)"), {"n": 3}), 6)
        for text in ("open('x')", "n.real", "9**9**9", "'a'*9", "[n]", "(" * 300, "*", "n\0"):
            self.assertIsNone(formulas.parse(text), text)

    def test_paths_and_commands_are_recognised(self):
        def is_skipped(text):
            function = native(text)
            return discovery.reaches_outside(function, docstrings.parameters_of("f", function))

        for text in ("f(fname)", "f(x, outDir=None)", "f(cmd)", "f(to: os.PathLike)", "f(pid)"):
            self.assertTrue(is_skipped(text), text)
        self.assertTrue(is_skipped("f(to)\n\nto : str\n    The output path."))
        for text in ("f(profile)", "f(direction)", "f(a)\n\na : array\n    Lengths of each path."):
            self.assertFalse(is_skipped(text), text)


class CallTest(unittest.TestCase):
    def test_every_array_is_what_it_is_said_to_be(self):
        library = calls.LIBRARIES["numpy"]
        function = Function("builtins", "id", docstrings.parameters_of("f", lambda x: x), [])
        shapes = [(), (0,), (3,), (0, 2), (3, 2), (2, 1, 3)]
        for parts in itertools.product(shapes, library.dtypes, calls.FILLS, library.layouts):
            names, array = {"np": np}, Array(*parts)
            with np.errstate(all="ignore"):
                exec(Call(function, "numpy", {"x": array}).source().splitlines()[0], names)
            self.assertEqual((names["x"].shape, names["x"].dtype), (array.shape, array.dtype))

    def test_doubts(self):
        function = Function("m", "band", docstrings.parameters_of("band", native(F2PY)), [])
        good = Call(function, "numpy", {"kl": 1, "ab": Array((3, 2)), "b": Array((2,))})
        short = Symptom("blas-short-array", routine="sband", argument="work")
        self.assertEqual(doubts_about(good, short, ()), [])
        for change, reason in [
            ({"b": Array((3,))}, "shape of b disagrees"),
            ({"kl": 0}, "shape of ab disagrees"),
            ({"b": Array((2,), fill="nan")}, "NaN"),
            ({"b": Alias("ab")}, "same array"),
            ({"uplo": "Q"}, "no known value"),
            ({"lwork": 2}, "replaces a default"),
            ({"kl": -1}, "negative"),
        ]:
            self.assertIn(reason, "".join(doubts_about(good.with_arguments(change), short, ())))
        self.assertEqual(
            doubts_about(good.with_arguments({"uplo": "L"}), short, {("uplo", "L")}), []
        )
        refused = Symptom("blas-bad-argument", routine="sband", argument="lwork")
        self.assertEqual(doubts_about(good, refused, ()), [])
        self.assertIn("own lwork", doubts_about(good.with_arguments({"lwork": 1}), refused, ())[1])
