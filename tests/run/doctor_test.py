"""`tensan doctor` passes a working machine, and names the cure for each thing that is broken."""

from harness import RunTest
from optional import require


class Doctor(RunTest):
    def examine(self, **env):
        result = self.tensan("doctor", env=env)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return result.stdout

    def with_clang(self, script):
        """Puts a compiler first that runs the script, and then the real one."""
        clang = require("clang")
        real = clang.with_name(clang.name.replace("clang", "clang++"))
        fake = self.folder / "clang++-40"
        fake.write_text(f'#!/bin/sh\n{script}\nexec {real} "$@"\n')
        fake.chmod(0o755)
        return f"{self.folder}:{real.parent}"

    def test_a_working_machine_passes(self):
        for package in ("clang", "gxx", "system_blas", "openblas_pthread"):
            require(package)
        report = self.examine()
        self.assertRegex(report, r"ok +BLAS +OpenBLAS .*POSIX threads.*32-bit integers")
        self.assertRegex(report, r"note +fork, libgomp .*it hung\n +cure: ")
        self.assertRegex(report, r"\n0 problems, 0 not tried\n\Z")

    def test_a_newer_clang_without_runtimes_is_passed_over(self):
        path = self.with_clang('echo "$PWD"; exit')
        self.assertRegex(self.examine(PATH=path + ":/usr/bin"), r"ok +Clang +/(?!.*clang\+\+-40)")

    def test_without_compilers_nothing_is_said_to_work(self):
        report = self.examine(PATH=str(self.folder))
        self.assertRegex(report, r"FAILED +Clang +it is not on PATH\n +cure: .*clang-19")
        self.assertNotRegex(report, r"(?m)^ok")

    def test_each_failure_has_its_cure(self):
        # This ASan starts only where addresses are not random, and the other runtimes are missing.
        path = self.with_clang(
            r"""case "$*" in
  *-fsanitize=address*)
    printf '#!/bin/sh\ngrep -q 0040000 /proc/self/personality' >probe; exit ;;
  *-fsanitize=*) echo "ld: cannot find the runtime"; exit 1 ;;
esac"""
        )
        report = self.examine(
            PATH=path,
            LD_LIBRARY_PATH=str(require("openblas_openmp").parent),
            OMP_NUM_THREADS="2",
            TENSAN_OPTIONS="symbolizer=none",
        )
        for pattern in [
            r"ASan +a correct program fails.*\n.*mmap_rnd_bits=28",
            r"TSan +it does not link: ld: cannot find the runtime\n.*libclang-rt",
            r"libFuzzer +it does not link",
            r"Archer +.*\n.*libomp-19-dev",
            r"ASan's symbolizer +reports have no files or lines\n.*llvm-symbolizer",
            r"tensan run +its reports have no files or lines",
        ]:
            self.assertRegex(report, r"FAILED +" + pattern)
        self.assertRegex(report, r"ok +BLAS .* on OpenMP")
