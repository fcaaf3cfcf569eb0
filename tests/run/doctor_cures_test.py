"""What `tensan doctor` says about each kind of breakage. Scripts fake the compilers and probes."""

import re
import shutil

from harness import RunTest

# A fake compiler. The first matching case decides what the probe that it writes will do.
COMPILER = """#!/bin/sh
makes() {{ printf '#!/bin/sh\\n%s\\n' "$1" >probe; {chmod} +x probe; exit; }}
read -r first_line <probe.cpp
case "$* $first_line" in
  -dumpversion*) echo 40.1 ;;
  {cases}
  *) makes true ;;
esac
"""
BLAS = "*-ldl*"


class Cures(RunTest):
    def examine(self, cases, compilers=("clang++-40",)):
        """Returns each check's verdict, detail and cure as a line, and the closing line."""
        lines = "\n  ".join(f"{pattern}) {action} ;;" for pattern, action in cases.items())
        for name in compilers:
            compiler = self.folder / name
            compiler.write_text(COMPILER.format(chmod=shutil.which("chmod"), cases=lines))
            compiler.chmod(0o755)
        result = self.tensan("doctor", env={"PATH": str(self.folder)})
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        *rows, total = re.sub(r"\n +cure:", ";", result.stdout).splitlines()
        return {row[8:27].strip(): f"{row[:8].strip()}: {row[27:]}" for row in rows}, total

    def test_a_compiler_that_cannot_build_is_not_used(self):
        report, total = self.examine({"*span*": "echo note; echo ' error: no span'; exit 1"})
        self.assertRegex(
            report["Clang"], r"^FAILED: .*-40 cannot build a C\+\+20 program: error: no span; inst"
        )
        self.assertEqual(report["ASan"], "skipped: it needs a compiler that is missing")
        self.assertEqual(total, "2 problems, 8 not tried")

    def test_a_compiler_whose_programs_die_is_not_used(self):
        report, _ = self.examine({"*span*": "makes 'kill -KILL $$'"})
        self.assertRegex(report["Clang"], r"^FAILED: .*program: its exit status was 137;")

    def test_gcc_alone_serves_where_it_can(self):
        report, total = self.examine({BLAS: "makes 'printf some'"}, compilers=["g++"])
        self.assertEqual(report["GCC"], f"ok: {self.folder}/g++, version 40.1")
        self.assertEqual(report["BLAS"], "ok: some")
        self.assertRegex(report["fork, libomp"], "^skipped")
        self.assertRegex(report["fork, libgomp"], "^ok")
        self.assertEqual(total, "2 problems, 7 not tried")

    def test_tools_that_find_nothing_fail(self):
        report, total = self.examine({}, compilers=["clang++"])
        for name, pattern in {
            "ASan": "it misses a planted fault; clear ASAN_OPTIONS",
            "UBSan": "it misses a planted fault",
            "TSan": "it misses a planted fault",
            "libFuzzer": "it misses a planted crash: its exit status was 0; use the runtimes",
            "ASan's symbolizer": "reports have no files or lines",
            "Archer": "TSan misses a planted race.*; clear ARCHER_OPTIONS",
            "tensan run": "it misses a planted crash.*; install tensan whole",
        }.items():
            self.assertRegex(report[name], f"^FAILED: {pattern}")
        self.assertEqual(total, "8 problems, 1 not tried")

    def test_a_sanitizer_that_never_starts_is_not_blamed_on_randomisation(self):
        report, _ = self.examine({"*=thread*": "makes 'echo an error; echo FATAL: no map; exit 1'"})
        self.assertRegex(
            report["TSan"], "^FAILED: a correct program fails: FATAL: no map; lift any limit"
        )
        self.assertRegex(
            report["Archer"], "^FAILED: TSan reports a correct OpenMP program: FATAL.*libomp"
        )

    def test_missing_runtimes_are_named(self):
        missing = "echo cannot find it; exit 1"
        report, _ = self.examine({"*=address*": missing, "*-fopenmp*": missing})
        self.assertRegex(report["ASan's symbolizer"], "^FAILED: ASan does not link;.*libclang-rt")
        self.assertRegex(report["fork, libomp"], "^FAILED: OpenMP does not link: cannot.*libomp")

    def test_forks_are_not_tried_without_a_usable_blas(self):
        for action, detail in [
            ("exit 3", "it does not work: its exit status was 3"),
            ("makes 'echo cannot open it; exit 1'", "it does not work: cannot open it"),
            ("makes 'printf \"64-bit integers\"'", "64-bit integers"),
        ]:
            with self.subTest(detail):
                report, _ = self.examine({BLAS: action})
                self.assertRegex(report["BLAS"], f"^FAILED: {detail}; install OpenBLAS with 32-bit")
                self.assertNotIn("fork, libomp", report)

    def test_a_failed_fork_is_a_problem_only_with_libomp(self):
        both = ["clang++-40", "g++"]
        report, total = self.examine({"*-fopenmp*-ldl*": "makes false"}, both)
        self.assertRegex(report["fork, libomp"], "^FAILED: a child cannot use OpenMP")
        self.assertRegex(report["fork, libgomp"], "^note: a child cannot use OpenMP")
        self.assertEqual(total, "8 problems, 0 not tried")

    def test_it_needs_a_temporary_folder(self):
        for folder in [self.folder / "absent", "/proc"]:
            result = self.tensan("doctor", env={"TMPDIR": str(folder)})
            self.assertEqual((result.returncode, result.stdout), (2, ""))
            self.assertIn("cannot make a temporary folder", result.stderr)
