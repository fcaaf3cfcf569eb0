"""A test that lacks an optional package is skipped and named, or fails where all are required."""

import json
import os
import pathlib
import re
import subprocess
import sys
import tempfile
import textwrap
import unittest

ROOT = pathlib.Path(__file__).resolve().parents[2]
CMAKE = pathlib.Path(os.environ.get("CMAKE", "cmake"))

TABLE = """# Name | Debian packages | Kind | What to look for
shell  | dash     | program   | no-such-shell sh
absent | one two  | program   | no-such-program
json   | python3  | module    | json
alien  | py-alien | module    | no_such_module
linker | ld       | compiler  | false true -lm
plain  | libplain | reference | libplain.so own/libplain.so +plain_call
"""
PROJECT = f"""cmake_minimum_required(VERSION 3.25)
project(sample NONE)
enable_testing()
include("{ROOT}/cmake/OptionalPackages.cmake")
tensan_find_optional_packages("${{PROJECT_SOURCE_DIR}}/table")
tensan_add_optional_test(has_all NEEDS shell json COMMAND true)
tensan_add_optional_test(lacks NEEDS shell absent alien COMMAND true)
tensan_add_optional_test(suite COMMAND "{sys.executable}" -B -m suite cases)
"""
CASES = """import unittest
from optional import require
class Cases(unittest.TestCase):
    def test_first(self):
        require("shell")
    def test_second(self):
%s
"""


class OptionalPackages(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = pathlib.Path(folder.name)
        self.write("table", TABLE)
        self.write("CMakeLists.txt", PROJECT)

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return str(path)

    def start(self, *command, required="0"):
        environment = {
            **os.environ,
            "PYTHONPATH": f"{ROOT}/tests/support:{self.folder}",
            "TENSAN": f"{self.folder}/build/bin/tensan",
            "TENSAN_REQUIRE_OPTIONAL": required,
        }
        return subprocess.run(
            command, cwd=self.folder, env=environment, capture_output=True, text=True, check=False
        )

    def configure(self, *options):
        return self.start(CMAKE, "-S.", "-Bbuild", "-GNinja", "-DCMAKE_PREFIX_PATH=" +
                          str(self.folder), *options)

    def found(self, *options):
        result = self.configure(*options)
        self.assertEqual(result.returncode, 0, result.stderr)
        packages = json.loads((self.folder / "build/optional_packages.json").read_text())
        return {name: package["path"] for name, package in packages.items() if package["path"]}

    def results(self, second_case="pass", **options):
        """Returns whether CTest succeeded, and its word for each test."""
        self.write("cases.py", CASES % textwrap.indent(second_case, " " * 8))
        self.found()
        result = self.start(CMAKE.with_name("ctest"), "--test-dir", "build", **options)
        return result.returncode == 0, dict(re.findall(r"#\d: (\w+) [.* ]+(\w+)", result.stdout))

    def skipped(self):
        return self.start(ROOT / "ci/lib/list_skipped", "build").stdout.splitlines()

    def test_a_skipped_test_is_named_with_each_package_that_it_lacks(self):
        expected = {"has_all": "Passed", "lacks": "Skipped", "suite": "Passed"}
        self.assertEqual(self.results(), (True, expected))
        self.assertEqual(
            self.skipped(),
            ["Skipped: lacks needs absent (on Debian: one two), alien (on Debian: py-alien)"],
        )

    def test_a_suite_that_leaves_out_a_part_has_not_passed(self):
        _, results = self.results("with self.subTest(): require('alien')")
        self.assertEqual(results["suite"], "Skipped")
        self.assertIn("Skipped: suite needs alien (on Debian: py-alien)", self.skipped())

    def test_a_skip_does_not_hide_a_failure(self):
        _, results = self.results("with self.subTest(): require('alien')\nself.fail()")
        self.assertEqual(results["suite"], "Failed")

    def test_where_packages_are_required_a_missing_one_is_a_failure(self):
        expected = {"has_all": "Passed", "lacks": "Failed", "suite": "Failed"}
        self.assertEqual(self.results("require('alien')", required="1"), (False, expected))
        _, results = self.results("self.skipTest('root')", required="1")
        self.assertEqual(results["suite"], "Skipped")

    def test_a_package_can_be_hidden_or_named(self):
        self.assertEqual(set(self.found()), {"shell", "json", "linker"})
        program = self.write("elsewhere/program", "")
        found = self.found("-DTENSAN_OPTIONAL_shell=OFF", f"-DTENSAN_OPTIONAL_absent={program}")
        self.assertEqual((found.get("shell"), found["absent"]), (None, program))
        self.assertEqual(pathlib.Path(found["linker"]).name, "true")

    def test_only_a_real_reference_library_is_taken(self):
        self.write("lib64/libplain.so", "other_call\n")
        optimised = self.write("lib/libplain.so", "plain_call\nlibopenblas.so.0\n")
        self.assertNotIn("plain", self.found())
        reference = self.write("lib/own/libplain.so", "plain_call\n")
        self.assertEqual(self.found()["plain"], reference)
        for path in optimised, "/no/such/file":
            result = self.configure(f"-DTENSAN_OPTIONAL_plain={path}")
            self.assertNotEqual(result.returncode, 0)
            self.assertIn("TENSAN_OPTIONAL_plain", result.stderr)

    def test_setup_installs_optional_packages_only_when_asked(self):
        def listed(*purposes):
            return set(self.start(ROOT / "ci/setup", "--list", *purposes).stdout.split())

        table = (ROOT / "tests/optional_packages.txt").read_text()
        optional = set(" ".join(re.findall(r"(?m)^\w+ *\|([^|]*)", table)).split())
        self.assertIn("cmake", listed())
        self.assertEqual(listed("torch") - listed(), {"python3-torch"})
        self.assertEqual(listed("optional"), listed() | optional)
        self.assertEqual(self.start(ROOT / "ci/setup", "--list", "tor").returncode, 2)
