"""Usage: compare.py TENSAN [CASES [OPERATOR...]]

Runs the audit's cases through `tensan op`, and compares the results with NumPy's or PyTorch's.
"""

import pathlib
import shlex
import subprocess
import sys
import tempfile
import warnings

import numpy as np

from counterparts import COUNTERPARTS, WITHOUT_COUNTERPART, NotComparable

TOLERANCES = {2: 1e-2, 4: 1e-4, 8: 1e-10}  # By the bytes of a real.


def parse_value(text):
    if text == "" or "," in text:
        return tuple(parse_value(item) for item in text.split(",") if item)
    for parse in (int, float):
        try:
            return parse(text)
        except ValueError:
            pass
    return {"none": None, "true": True, "false": False}.get(text, text)


def read_arguments(folder, words):
    inputs, params = [], {}
    for word in words:
        name, _, value = word.rpartition("=")
        if value.endswith(".npy") and name:
            params[name] = np.load(folder / value)
        elif value.endswith(".npy"):
            inputs.append(np.load(folder / value))
        else:
            is_word = name in ("reduction", "approximate")  # Their "none" is not None.
            params.setdefault(name, value if is_word else parse_value(value))
    return inputs, params


def power_sums(values):
    """Eigenvalues have no order, and NumPy makes them real if it can."""
    sums = [(values.astype("complex128") ** power).sum(-1) for power in (1, 2, 3)]
    return [np.stack(sums).astype(np.promote_types(values.dtype, "complex64"))]


def product(outputs):
    return [outputs[0] @ outputs[1] @ outputs[2], outputs[1] * 0, outputs[2] * 0]


def gram(outputs):
    r = outputs[-1]
    return [np.swapaxes(r, -1, -2).conj() @ r, np.tril(r, -1)] + [q * 0 for q in outputs[:-1]]


# Factorisations are not unique. These keep the unique parts, and only the shapes of the rest, whose
# values the audit verifies.
INVARIANTS = {
    "svd": lambda outputs: [x if i == len(outputs) // 2 else x * 0 for i, x in enumerate(outputs)],
    "eigh": lambda outputs: [outputs[0], outputs[1] * 0],
    "eig": lambda outputs: power_sums(outputs[0]),
    "lu": product,
    "qr": gram,
}


def assert_close(actual, expected, elementwise):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), (
        f"{actual.dtype}{actual.shape} should be {expected.dtype}{expected.shape}")
    if actual.dtype.kind not in "fc":
        return np.testing.assert_array_equal(actual, expected)
    tolerance = TOLERANCES[actual.real.dtype.itemsize]
    finite = np.isfinite(expected)
    scale = abs(expected[finite]).max(initial=0)
    if actual.dtype.kind == "c":
        # Libraries differ over infinities, and over what overflows on the way to a result.
        ordinary = finite & (abs(expected) < 1e18) & (abs(expected) > 1e-18)
        actual, expected = actual[ordinary], expected[ordinary]
    floor = 16 * np.finfo(actual.dtype).tiny if elementwise else tolerance * max(scale, 1)
    return np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=floor)


def compare_case(tensan, name, folder, elementwise):
    """Returns whether the case could be compared."""
    command = shlex.split((folder / "command").read_text())
    first_output = command.index("-o")
    inputs, params = read_arguments(folder, command[3:first_output])
    if any(x.dtype.kind == "c" and not (abs(x) < 1e4).all() for x in inputs):
        return False
    subprocess.run([tensan, *command[1:]], cwd=folder, check=True)
    actual = [np.load(folder / file) for file in command[first_output + 1::2]]
    try:
        expected = COUNTERPARTS[name](*inputs, **params)
    except NotComparable:
        return False
    expected = expected if isinstance(expected, (list, tuple)) else [expected]
    expected = [np.asarray(x) for x in expected]
    invariants = INVARIANTS.get(name, list)
    for ours, theirs in zip(invariants(actual), invariants(expected), strict=True):
        assert_close(np.asarray(ours), np.asarray(theirs), elementwise)
    return True


def compare_operator(tensan, name, cases):
    elementwise = isinstance(COUNTERPARTS[name], np.ufunc) and name != "matmul"
    compared = 0
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([tensan, "check", name, "--cases", cases, "--size", "35000", "--save",
                        scratch], check=True)
        folders = sorted(pathlib.Path(scratch, name).iterdir(), key=lambda path: int(path.name))
        for folder in folders:
            try:
                compared += compare_case(tensan, name, folder, elementwise)
            except Exception as error:
                print(f"{name}: FAILED in case {folder.name}: {error!r:.700}")
                print((folder / "command").read_text())
                return False
    print(f"{name}: agrees in {compared} of {len(folders)} cases")
    return compared > 0


def main(tensan, cases="60", *names):
    warnings.simplefilter("ignore")
    tensan = pathlib.Path(tensan).resolve()
    known = subprocess.check_output([tensan, "check", "--list"], text=True).split()
    unaccounted = set(known) ^ (COUNTERPARTS.keys() | WITHOUT_COUNTERPART)
    assert not unaccounted, f"counterparts.py must name exactly the operators: {unaccounted}"
    results = [compare_operator(tensan, name, cases) for name in names or sorted(COUNTERPARTS)]
    print(f"{sum(results)} of {len(results)} operators agree")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
