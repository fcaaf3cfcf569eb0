"""ci/mutate, on a small project whose tests have known gaps."""

import json
import os
import pathlib
import re
import subprocess
import sys
import tempfile
import unittest

from optional import require

LIBRARY = pathlib.Path(__file__).resolve().parents[2] / "ci/lib"
sys.path.insert(0, str(LIBRARY))

from mutate.areas import AREAS, RULES, mutants_by_area  # noqa: E402
from mutate.faults import find_mutants  # noqa: E402

SOURCE = """\
bool is_tested(int a, int b) {
  return a == b;
}

bool is_only_run(int a, int b) {
  return a != b;
}

bool is_never_run(bool a, bool b) {
  return a && b;
}

const char* cannot_change(const char* text, int skip) {
  return skip + text;
}
"""
TEST = """\
bool is_tested(int, int), is_only_run(int, int);
int main(int count, char**) { return count > 1 ? (is_only_run(1, 2), 0) : !is_tested(1, 1); }
"""
PROJECT = """\
cmake_minimum_required(VERSION 3.25)
project(small CXX)
foreach(tool cov profdata)
  execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -print-prog-name=llvm-${tool}
    OUTPUT_VARIABLE path OUTPUT_STRIP_TRAILING_WHITESPACE)
  set(TENSAN_LLVM_${tool} "${path}" CACHE FILEPATH "")
endforeach()
add_compile_options(-fprofile-instr-generate -fcoverage-mapping -mllvm -runtime-counter-relocation)
add_link_options(-fprofile-instr-generate)
add_executable(small test.cpp src/tensan/lapack/code.cpp)
enable_testing()
if(CMAKE_BINARY_DIR MATCHES coverage$)  # Like the tests of `tensan run`.
  add_test(NAME checks COMMAND small)
endif()
add_test(NAME runs COMMAND small "one; argument")
"""


def planted(code):
    return {(each.kind.name, each.text()) for each in find_mutants("a.cpp", code)}


class Faults(unittest.TestCase):
    def test_each_kind_of_this_field_is_planted(self):
        for kind, before, after in [
            ("lock dropped", "const MutexLock lock(mutex_);", ""),
            ("wait dropped", "if (f(x)) changed_.wait(m);", "if (f(x)) {}"),
            ("notify dropped", "changed_.notify_all();", "{}"),
            ("dependency dropped", "push({.reads = {a}});", "push({.reads = {}});"),
            ("memory order weakened", "f(memory_order_acquire);", "f(memory_order_relaxed);"),
            ("size one short", "f(size + 1);", "f(size);"),
            ("size rounded down", 'l.add<T>("w", f(n));', 'l.add<T>("w", (f(n)) / 2 * 2);'),
            ("narrower type", "const double x = y;", "const float x = y;"),
            ("error swallowed", 'if (bad) fail("{};", x);', "if (bad) {}"),
            ("cleanup skipped", "sys::close(fd);", "{}"),
        ]:
            function = "void f() {\n  %s\n}\n"
            self.assertIn((kind, function % after), planted(function % before))
        function = "void reset_in_child() {\n  %s\n}\n"
        self.assertIn(("fork step skipped", function % "{}"), planted(function % "a = b;"))

    def test_comments_strings_templates_and_checks_are_left_alone(self):
        code = """\
// a == b
#define A 1
std::vector<int> f() {
  TENSAN_DCHECK(g(a) == 1);
  return h("a == 1", '1', R"(" == ")");
}
void verify(const Args& args,
            Claims& claims) {
  claims.hold(a == b);
}
"""
        self.assertEqual(planted(code), set())

    def test_every_rule_matches_files_and_every_area_has_enough_mutants(self):
        root = LIBRARY.parents[1]
        for pattern in (pattern for rule in RULES for pattern in rule.files.split()):
            self.assertTrue(any((root / "src/tensan").glob(pattern)), pattern)
        by_area = mutants_by_area(root)
        self.assertEqual([area for area in AREAS if len(by_area[area]) < 100], [])


class Runs(unittest.TestCase):
    def setUp(self):
        require("rsync")
        preset = {
            "name": "coverage",
            "generator": "Ninja",
            "binaryDir": "${sourceDir}/build/${presetName}",
            "cacheVariables": {
                "CMAKE_CXX_COMPILER": str(require("clang")),
                "CMAKE_EXPORT_COMPILE_COMMANDS": "ON",
                "CMAKE_UNITY_BUILD": "ON",
            },
        }
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.root = pathlib.Path(folder.name)
        self.code = self.root / "src/tensan/lapack/code.cpp"
        self.code.parent.mkdir(parents=True)
        self.code.write_text(SOURCE)
        (self.root / "test.cpp").write_text(TEST)
        (self.root / "CMakeLists.txt").write_text(PROJECT)
        presets = {"version": 6, "configurePresets": [preset, {**preset, "name": "asan"}]}
        (self.root / "CMakePresets.json").write_text(json.dumps(presets))

    def mutate(self, *arguments):
        command = [sys.executable, "-B", "-m", "mutate", *arguments]
        environment = {**os.environ, "PYTHONPATH": str(LIBRARY)}
        return subprocess.run(
            command, cwd=self.root, env=environment, capture_output=True, text=True
        )

    def test_only_a_checked_result_catches_a_mutant(self):
        result = self.mutate("--seed", "1", "lapack")
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertCountEqual(
            re.findall(r"(?m)^([a-z ]+): lapack: .*cpp:(\d+)(.*)", result.stdout),
            [
                ("caught", "2", ", by checks"),
                ("survived", "6", ", run by 1 tests under asan"),
                ("survived", "10", ", run by 0 tests under asan"),
                ("does not compile", "14", ""),
            ],
        )
        self.assertIn("-  return a != b;\n+  return a == b;\n", result.stdout)
        self.assertTrue(result.stdout.endswith("\ncaught 1 of 3\n"), result.stdout)
        self.assertEqual(self.code.read_text(), SOURCE)

    def test_a_limit_leaves_out_the_slow_tests(self):
        slow = TEST.replace("return count", "if (count == 1) sleep(2); return count")
        (self.root / "test.cpp").write_text("#include <unistd.h>\n" + slow)
        result = self.mutate("--seconds", "1", "lapack")
        self.assertIn("code.cpp:2, run by 0 tests", result.stdout)

    def test_a_suite_that_fails_anyway_gets_no_score(self):
        self.code.write_text(SOURCE.replace("a == b", "a < b"))
        result = self.mutate("lapack")
        self.assertEqual(result.returncode, 1)
        self.assertIn("checks fails without any mutant", result.stderr)

    def test_bad_usage(self):
        for arguments, message in [(["engin"], "unknown area"), (["--count", "0"], "1 or more")]:
            result = self.mutate(*arguments)
            self.assertEqual(result.returncode, 2)
            self.assertIn(message, result.stderr)
