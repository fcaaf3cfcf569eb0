"""Usage: scientific_python.py TENSAN

Runs the linear algebra tests of NumPy and SciPy under `tensan run`. Each test's outcome must not
change, and each error must be a known one.
"""

import os
import re
import sys

import checked

COMMAND = [
    sys.executable,
    "-B",
    "-m",
    "pytest",
    "-p",
    "no:cacheprovider",
    "-v",
    "-m",
    "not slow",
    "--pyargs",
    "numpy.linalg",
    "scipy.linalg",
]


def outcomes(run):
    return dict(
        re.findall(r"(?m)^(\S*::.*) (PASSED|FAILED|SKIPPED|XFAIL|XPASS|ERROR)\b", run.output)
    )


def main(tensan):
    whole = checked.run(COMMAND, os.path.abspath(tensan))
    before, after = outcomes(checked.run(COMMAND)), outcomes(whole)
    problems = checked.unexplained("python", whole.findings)
    problems += [
        f"{name}: {before.get(name)} became {after.get(name)}"
        for name in sorted(before.keys() | after.keys())
        if before.get(name) != after.get(name)
    ]
    if not after or checked.calls_checked(whole) == 0:
        problems.append("nothing was checked")
    print(*problems, whole.closing_line, f"{len(after)} tests, {len(problems)} problems", sep="\n")
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
