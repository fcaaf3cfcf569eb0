"""The launcher needs none of the operators' libraries, and little memory."""

import resource
import shutil
import subprocess

from harness import CHECKER, SCALE, TENSAN, RunTest


def limit_memory():
    resource.setrlimit(resource.RLIMIT_AS, (150000 * 1024,) * 2)


class StandaloneTest(RunTest):
    def test_it_loads_no_numerical_library(self):
        for file in (TENSAN, CHECKER):
            loaded = subprocess.run(["ldd", file], capture_output=True, text=True, check=True)
            self.assertIn("libc.so", loaded.stdout)
            self.assertNotRegex(loaded.stdout, r"lib\w*(blas|lapack|omp|hwy)")

    def test_it_starts_no_thread(self):
        script = "grep Threads /proc/$(cut -d' ' -f4 /proc/$$/stat)/status"
        self.assertEqual(self.check("sh", "-c", script).stdout.split(), ["Threads:", "1"])

    def test_it_reports_a_crash_under_a_memory_limit(self):
        program = self.build("crash", "int main() { return *(volatile int *)0; }")
        result = self.check(program, preexec_fn=limit_memory)
        self.assertEqual((result.returncode, result.kinds), (66, ["crash"]))
        grouped = self.tensan("report", "found.jsonl", preexec_fn=limit_memory)
        self.assertIn("1 error", grouped.stdout)

    def test_it_checks_a_call_under_a_memory_limit(self):
        # OpenBLAS could not start under this limit.
        blas = """
            double cblas_dasum(int n, const double *x, int step) { return 0; }
            void cblas_dgemm(void) {} void cblas_zgemm(void) {}"""
        self.build("libsmall.so", blas, "-shared", "-fPIC")
        program = self.build("scale", SCALE, "./libsmall.so")
        self.assertEqual(self.check(program, preexec_fn=limit_memory).returncode, 0)
        self.assertEqual(
            self.check(program, "short", preexec_fn=limit_memory).kinds, ["blas-short-array"]
        )

    def test_without_the_second_program_only_its_commands_are_refused(self):
        for folder, file in (("bin", TENSAN), ("lib", CHECKER)):
            (self.folder / folder).mkdir()
            shutil.copy(file, self.folder / folder)
        self.program = self.folder / "bin/tensan"
        self.assertEqual(self.check("true").returncode, 0)
        for command in ("op", "ops", "check"):
            result = self.tensan(command)
            self.assertEqual(result.returncode, 2)
            self.assertIn("tensan-ops is not in", result.stderr)
