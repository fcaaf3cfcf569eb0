"""`tensan nightly` and `tensan fuzz`, on a CMake project with no settings for them."""

import os
import shutil
import subprocess

from harness import PROGRAMS, ROOT, NightlyTest
from optional import require


class ProjectTest(NightlyTest):
    def setUp(self):
        super().setUp()
        require("clang"), require("system_blas")
        self.folder /= "a project"
        shutil.copytree(ROOT / "tests/nightly/project", self.folder)

    def statuses(self):
        return self.findings("kind", "status")

    def test_faults_are_new_then_known_then_fixed(self):
        kinds = ["blas-short-array", "data-race", "heap-buffer-overflow", "invalid-shift-exponent"]
        self.write("FAULTY", "")
        sources = set(self.folder.iterdir())
        for status in ("new", "known"):
            self.drive(1, None, "--fuzz-seconds=60" if status == "new" else "--fuzz-seconds=1")
            self.assertEqual(self.statuses(), [(kind, status) for kind in kinds])
        self.assertEqual(
            {each.name for each in set(self.folder.iterdir()) - sources}, {"build", "corpus", "out"}
        )

        found = {each["kind"]: each for each in self.summary()["findings"]}
        logs = [origin["log"] for origin in found["heap-buffer-overflow"]["seen_in"]]
        self.assertCountEqual(logs, ["logs/asan-tests.log", "logs/parse_fuzzer.log"])
        environment = {**os.environ, "PATH": f"{PROGRAMS}:{os.environ['PATH']}"}
        for kind, finding in found.items():
            replay = subprocess.run(
                finding["replay"][0],
                shell=True,
                cwd=self.folder,
                env=environment,
                capture_output=True,
            )
            self.assertIn(kind.replace("data-", "data "), (replay.stdout + replay.stderr).decode())

        (self.folder / "FAULTY").unlink()
        self.drive(0, None, "--fuzz-seconds=1")
        self.assertEqual(self.statuses(), [(kind, "fixed") for kind in kinds])

    def test_a_project_that_turns_a_sanitizer_off_cannot_pass(self):
        settings = 'builds = ["asan"]\nfuzz.targets = []\n'
        self.write("tensan.toml", settings + 'cmake_options = ["-DEXTRA_FLAGS=-fno-sanitize=all"]')
        self.drive(1, None)
        self.assertEqual(self.outcomes(), {"asan-build": "failed", "asan-tests": "blocked"})
        self.assertIn(
            "the address sanitizer is not active in: sums", self.findings("message")[0][0]
        )
        self.write("tensan.toml", settings)
        self.drive(0, None)

    def test_no_tests_and_a_broken_build_are_no_pass(self):
        self.write("tensan.toml", 'builds = ["ubsan"]\nfuzz.targets = []\n')
        self.write("CMakeLists.txt", self.read("CMakeLists.txt").replace("enable_testing()", ""))
        self.drive(1, None)
        self.assertEqual(self.outcomes(), {"ubsan-build": "passed", "ubsan-tests": "failed"})
        self.assertIn("add it to cmake_options", self.findings("message")[0][0])
        self.write("tests.c", "broken")
        self.drive(1, None)
        self.assertEqual(self.outcomes(), {"ubsan-build": "failed", "ubsan-tests": "blocked"})

    def test_a_c_program_with_a_cpp_library(self):
        self.write("tensan.toml", 'builds = ["ubsan"]\nfuzz.targets = []\n')
        self.write("shape.cpp", "struct A { virtual int f(); }; int g(A& a) { return a.f(); }\n")
        self.write("shape.cpp", self.read("shape.cpp") + "int A::f() { return 0; }\n")
        library = "enable_language(CXX)\nadd_library(shape SHARED shape.cpp)\n"
        library += "target_link_libraries(tests PRIVATE shape)\n"
        self.write("CMakeLists.txt", self.read("CMakeLists.txt") + library)
        self.drive(0, None)

    def test_suppressions(self):
        self.write("FAULTY", "")
        self.write("races", "race:add_in_parallel\r\n")
        self.write("known", "blas-short-array:^scale$\n")
        self.write(
            "tensan.toml",
            'builds = ["tsan", "plain"]\nfuzz.targets = []\n'
            '[suppressions]\ntsan = "races"\ntensan = "known"\n',
        )
        self.drive(0, None)
