"""Runs `tensan run`, from the build that $TENSAN names, in a scratch folder."""

import json
import os
import pathlib
import subprocess
import sysconfig
import tempfile
import unittest

TENSAN = os.path.abspath(os.environ["TENSAN"])
CHECKER = pathlib.Path(TENSAN).parent.parent / "lib/libtensan_checker.so"
CLANG = os.environ.get("TENSAN_CLANG", "clang")
LIBRARIES = pathlib.Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"))
SPECIMENS = pathlib.Path(__file__).parents[2] / "sanitizers/specimens/programs"

# Its call is short by as many elements as it has arguments.
SCALE = """#include <stdlib.h>
double cblas_dasum(int, const double *, int);
int main(int argc, char **argv) { return cblas_dasum(3 + argc, calloc(4, 8), 1) > 1e9; }
"""


class RunTest(unittest.TestCase):
    program = TENSAN

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = pathlib.Path(folder.name)

    def build(self, name, source, *flags, language="c"):
        compiler, file = ("gcc", f"{name}.c") if language == "c" else ("g++", f"{name}.cpp")
        (self.folder / file).write_text(source)
        subprocess.run([compiler, "-g", file, "-o", name, *flags], cwd=self.folder, check=True)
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
