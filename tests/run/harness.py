"""Runs `tensan run`, from the build that $TENSAN names, in a scratch folder."""

import json
import os
import pathlib
import re
import signal
import subprocess
import tempfile
import time
import unittest

from optional import require

TENSAN = os.path.abspath(os.environ["TENSAN"])
CHECKER = pathlib.Path(TENSAN).parent.parent / "lib/libtensan_checker.so"
SPECIMENS = pathlib.Path(__file__).parents[2] / "sanitizers/specimens/programs"

# Each command-line argument makes this program's array one more element too short.
SCALE = """#include <stdlib.h>
double cblas_dasum(int, const double *, int);
int main(int argc, char **argv) { return cblas_dasum(3 + argc, calloc(4, 8), 1) > 1e9; }
"""

# The optional package that each of these flags needs.
PACKAGE_OF_FLAG = {
    "-larmadillo": "armadillo",
    "-lblas": "system_blas",
    "-lblas64": "blas64",
    "-llapack": "system_blas",
    "-llapack64": "blas64",
    "-llapacke": "system_blas",
}


def compiler_for(name, flags):
    """Returns the path of gcc, g++, gfortran or clang. Skips if it, or a library, is missing."""
    for flag in map(str, flags):
        if flag in PACKAGE_OF_FLAG:
            require(PACKAGE_OF_FLAG[flag])
        elif flag.startswith("-fsanitize=") and name != "clang":
            require("gcc_sanitizers")
    return require(name.replace("+", "x"))


def reference_blas():
    """Returns the reference BLAS, for a program that takes CBLAS from the same file."""
    library = require("reference_blas")
    if not library.samefile(require("reference_cblas")):
        raise unittest.SkipTest("a reference BLAS that has CBLAS in the same file")
    return library


def run_until_warning(command, log, stops, **options):
    """If it was stopped, the status is 0, and the output and the log end with the warning."""
    path = log.with_suffix(".txt")
    with path.open("w") as output:
        options.update(stdout=output, stderr=output, start_new_session=stops)
        process = subprocess.Popen(command, **options)
    while stops and process.poll() is None:
        text = re.match(r"(?s).*?WARNING.*?SUMMARY.*?\n", path.read_text(errors="replace"))
        if findings := text and re.match(r'(?s).*?"severity": ?"warning".*?\n', log.read_text()):
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            log.write_text(findings[0])
            return subprocess.CompletedProcess(command, 0, text[0])
        time.sleep(0.05)
    return subprocess.CompletedProcess(command, process.wait(), path.read_text(errors="replace"))


class RunTest(unittest.TestCase):
    program = TENSAN

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = pathlib.Path(folder.name)

    def build(self, name, source, *flags, language="c"):
        compiler, file = ("gcc", f"{name}.c") if language == "c" else ("g++", f"{name}.cpp")
        (self.folder / file).write_text(source)
        command = [compiler_for(compiler, flags), "-g", file, "-o", name, *flags]
        subprocess.run(command, cwd=self.folder, check=True)
        return f"./{name}"

    def tensan(self, *arguments, env=None, **options):
        return subprocess.run(
            [self.program, *arguments],
            cwd=self.folder,
            env={**os.environ, **(env or {})},
            capture_output=True,
            text=True,
            timeout=200,
            check=False,
            **options,
        )

    def check(self, *command, flags=(), **options):
        """Returns the result, with its `findings`."""
        result = self.tensan("run", "--json", "found.jsonl", *flags, "--", *command, **options)
        lines = (self.folder / "found.jsonl").read_text().splitlines()
        result.findings = [json.loads(line) for line in lines]
        result.kinds = [finding["kind"] for finding in result.findings]
        return result
