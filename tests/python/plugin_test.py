"""`pytest --tensan`."""

import json
import sys
import xml.etree.ElementTree as ElementTree

from harness import TENSAN, Case

PYTEST = (sys.executable, "-m", "pytest")

FAULTS = """
    import ctypes, mmap
    libc, blas = ctypes.CDLL(None), ctypes.CDLL("libblas.so.3")
    libc.malloc.restype = ctypes.c_void_p
    kept = libc.malloc(48)

    def overrun(block=None):
        address = block or libc.malloc(48)
        ctypes.memset(address, 0, 49)
        if block is None:
            libc.free(ctypes.c_void_p(address))

    def short_array(length=4000):
        x = ctypes.c_void_p(libc.malloc(80))
        blas.cblas_dscal(length, ctypes.c_double(0), x, 1)
        libc.free(x)

    def warning():
        def at(value): return ctypes.byref(value)
        one, a, work = ctypes.c_int(1), ctypes.c_double(float("nan")), mmap.mmap(-1, 999)
        ctypes.CDLL("liblapack.so.3").dsyev_(
            b"N", b"U", at(one), at(a), at(one), at(ctypes.c_double()),
            at(ctypes.c_double.from_buffer(work)), at(ctypes.c_int(99)), at(ctypes.c_int()))

    def crash():
        ctypes.string_at(8)

    def deadlock():
        mutex = ctypes.create_string_buffer(64)
        libc.pthread_mutex_lock(mutex)
        libc.pthread_mutex_lock(mutex)
"""


class PluginTest(Case):
    def setUp(self):
        super().setUp()
        self.write("faults.py", FAULTS)

    def write_tests(self, text, name="test_it.py"):
        self.write(name, "\n        import faults, pytest, subprocess, sys" + text)

    def session(self, status, *arguments, prefix=(), typed=""):
        """Sets `output`, and gives each test's failure or error from the JUnit file."""
        command = [*prefix, *PYTEST, "--tensan", "--junitxml=junit.xml", *arguments]
        self.output = self.expect(status, *command, typed=typed)
        problems = {}
        for case in ElementTree.parse(self.folder / "junit.xml").iter("testcase"):
            for each in case:
                if each.tag in ("failure", "error"):
                    problems[case.get("name")] = f"{each.tag}: {each.text}"
        return problems

    def assert_problems(self, problems, **patterns):
        self.assertEqual(sorted(problems), sorted(patterns), self.output)
        for name, pattern in patterns.items():
            self.assertRegex(problems[name], pattern)

    MIXED = """
        def test_before(): pass
        def test_overrun(): faults.overrun()
        def test_short(): faults.short_array()
        def test_after():
            faults.short_array(10)
            for _ in range(99): faults.libc.free(faults.ctypes.c_void_p(faults.libc.malloc(80)))
        def test_warning(): faults.warning()
        """

    def test_an_error_fails_its_test_alone(self):
        self.write_tests(self.MIXED)
        for arguments in ([], ["-s"], ["-n2"], ["-o", "tensan_heap=guard"], ["-W", "error"]):
            with self.subTest(arguments):
                self.assert_problems(
                    self.session(1, *arguments),
                    test_overrun=r"(?s)^failure: .*heap-overflow.*in test_overrun",
                    test_short=r"(?s)^failure: .*cblas_dscal argument 3.*test_it.py:\d+",
                )
                self.assertIn("2 failed, 3 passed", self.output)
                self.assertRegex(self.output, r"FAILED test_it.py::test_short - tensan: blas-short")
                self.assertRegex(self.output, r"(?s)warnings summary.*TensanWarning.*non-finite")
                self.assertEqual(self.output.count("ERROR: tensan: blas-short-array"), 1)
                self.assertRegex(self.output, r"\ntensan: \d errors, 1 warning;")

    def test_selection_and_stopping(self):
        self.write_tests(self.MIXED)
        self.assertEqual(self.session(0, "-k", "before or after"), {})
        self.assertIn("tensan: 0 errors, 0 warnings; 1 BLAS", self.output)
        self.assertEqual(list(self.session(1, "-x")), ["test_overrun"])
        self.session(1, "--lf")
        self.assertIn("1 failed", self.output)
        self.assertNotIn("passed", self.output)

    def test_the_same_fault_fails_every_test_that_has_it(self):
        self.write_tests("""
        @pytest.mark.parametrize("number", range(3))
        def test_short(number): faults.short_array()
        @pytest.mark.parametrize("length", [49, 48, 49])
        def test_kept_block(length): faults.ctypes.memset(faults.kept, 0, length)
        """)
        wanted = [f"test_short[{n}]" for n in range(3)] + [f"test_kept_block[49_{n}]" for n in "01"]
        for heap in ("canary", "guard"):
            problems = self.session(1, "-o", f"tensan_heap={heap}")
            names = [name.replace("49_", "49") for name in problems]
            self.assertEqual(names, [name.replace("49_", "49") for name in wanted], self.output)

    def test_other_outcomes_do_not_hide_an_error(self):
        self.write_tests("""
        import unittest
        def test_fails(): faults.overrun(); assert 1 == 2
        def test_skips(): faults.overrun(); pytest.skip()
        @pytest.mark.xfail
        def test_xfails(): faults.overrun(); assert 1 == 2
        class TestCase(unittest.TestCase):
            def test_method(self): faults.overrun()
        """)
        self.assert_problems(
            self.session(1),
            test_fails="(?s)1 == 2.*heap-overflow",
            test_skips="heap-overflow",
            test_xfails="heap-overflow",
            test_method="heap-overflow",
        )

    def test_fixtures_and_subprocesses(self):
        self.write_tests("""
        import os
        @pytest.fixture
        def bad_start(): faults.overrun(faults.kept)
        @pytest.fixture
        def bad_end():
            yield
            faults.overrun(faults.kept)
        def test_setup(bad_start): pass
        def test_teardown(bad_end): pass
        def test_child():
            subprocess.run([sys.executable, "-c", "import faults; faults.overrun()"],
                           capture_output=True)
        def test_fork():
            if os.fork() == 0:
                faults.crash()
            os.wait()
        def test_death():
            assert subprocess.run([sys.executable, "-c", "import os; os.abort()"]).returncode
        """)
        self.assert_problems(
            self.session(1),
            test_setup="(?s)^error: .*heap-overflow",
            test_teardown="(?s)^error: .*heap-overflow",
            test_child="(?s)^failure: .*heap-overflow",
            test_fork="(?s)^failure: .*SIGSEGV",
        )
        self.assertIn("ERROR at teardown of test_teardown", self.output)
        self.assertNotIn("SIGABRT", self.output)

    def test_collection(self):
        self.write_tests("\n        faults.overrun()\n        def test_fine(): pass\n")
        for arguments in ([], ["-n2"]):
            self.assert_problems(self.session(1, *arguments), test_it="(?s)^error: .*heap-overflow")
            self.assertIn("ERROR collecting test_it.py", self.output)
            self.assertIn("1 passed, 1 error", self.output)

    def test_conftest_and_exit(self):
        self.write_tests("\n        def test_fine(): pass\n")
        self.write("conftest.py", "import atexit, faults\natexit.register(faults.overrun)")
        self.assertEqual(self.session(1), {})
        self.assertIn("ERROR: tensan: heap-overflow", self.output)
        self.write("conftest.py", "import faults\nfaults.short_array()")
        self.session(1)
        self.assertRegex(self.output, r"(?s)ERROR collecting.*conftest.py:2.*1 passed, 1 error")

    def test_a_crash_or_a_deadlock_names_its_test(self):
        for fault in ("crash", "deadlock"):
            self.write_tests(f"""
        def test_first(): faults.short_array()
        @pytest.mark.parametrize("fault", ["{fault}"])
        def test_dies(fault): getattr(faults, fault)()
        def test_last(): pass
        """)
            output = self.expect(1, *PYTEST, "--tensan")
            self.assertIn(f"ERROR: tensan: {fault}", output)
            self.assertIn(f"happened during test_it.py::test_dies[{fault}]", output)
            self.assertIn("happened during test_it.py::test_first", output)
            problems = self.session(1, "-n1")
            self.assertIn(f"ERROR: tensan: {fault}", problems[f"test_dies[{fault}]"])
            self.assertIn("2 failed, 1 passed", self.output)

    def test_a_runaway_write_ends_the_session(self):
        self.write_tests("\n        def test_it(): faults.ctypes.memset(faults.kept, 0, 1 << 40)\n")
        output = self.expect(1, *PYTEST, "--tensan", "-o", "tensan_heap=guard")
        self.assertRegex(output, r"(?s)tensan: heap-overflow.*during test_it.py::test_it")

    def test_markers(self):
        self.write_tests("""
        @pytest.mark.tensan(expect="heap-overflow")
        def test_expected(): faults.overrun()
        @pytest.mark.tensan(ignore=["heap-overflow", "blas-non-finite"])
        class TestIgnored:
            def test_with(self): faults.overrun(); faults.warning()
            def test_without(self): pass
            def test_bad_other(self): faults.short_array()
        @pytest.mark.tensan(expect="heap-overflow")
        def test_bad_missing(): pass
        @pytest.mark.tensan(expect="heap-overflo")
        def test_bad_name(): pass
        """)
        self.assertEqual(self.session(0, "--strict-markers", "-k", "not bad"), {})
        self.assertIn("0 errors, 0 warnings, 3 findings expected or ignored", self.output)
        self.assert_problems(
            self.session(1),
            test_bad_other="blas-short-array",
            test_bad_missing="expected heap-overflow, but found none",
            test_bad_name="did you mean heap-overflow",
        )

    def test_settings(self):
        self.write_tests(self.MIXED)
        self.write("known: faults", "heap-overflow:test_overrun\n")
        settings = '[tool.pytest.ini_options]\ntensan_heap = "{}"\ntensan_suppressions = "{}"\n'
        self.write("pyproject.toml", settings.format("guard", "known: faults"))
        self.assertEqual(list(self.session(1)), ["test_short"])
        self.assertIn("heap blocks guarded", self.output)
        self.assertEqual(list(self.session(66, prefix=[TENSAN, "run", "--"])), ["test_short"])
        self.write("pyproject.toml", settings.format("gaurd", ""))
        self.assertIn("choose canary, guard, off", self.expect(4, *PYTEST, "--tensan"))
        self.write("pyproject.toml", settings.format("", "absent"))
        self.assertIn("absent, which is not a file", self.expect(4, *PYTEST, "--tensan"))

    def test_under_tensan_run(self):
        self.write_tests(self.MIXED)
        problems = self.session(66, prefix=[TENSAN, "run", "--json", "found.json", "--"])
        self.assertEqual(list(problems), ["test_overrun", "test_short"])
        lines = (self.folder / "found.json").read_text().splitlines()
        self.assertEqual(
            [json.loads(line)["during"] for line in lines],
            [f"test_it.py::test_{name}" for name in ("overrun", "short", "warning")],
        )
        self.assertEqual(self.output.count("\ntensan: 2 errors"), 1)

    def test_pdb_stops_in_the_test(self):
        self.write_tests(
            "\n        def test_it():\n            local = 6 * 7\n            faults.overrun()\n"
        )
        self.session(1, "--pdb", typed="p 'local is', local\nc\n")
        self.assertIn("('local is', 42)", self.output)

    def test_a_program_that_calls_main_runs_once(self):
        self.write_tests(self.MIXED)
        self.write("run.py", "import pytest\nprint('start')\nprint(int(pytest.main(['--tensan'])))")
        output = self.expect(0, sys.executable, "run.py")
        self.assertEqual(output.splitlines().count("start"), 1)
        self.assertIn("2 failed, 3 passed", output)
        self.assertEqual(output.splitlines()[-1], "1")

    def test_without_the_flag_nothing_is_loaded(self):
        self.write_tests("""
        @pytest.mark.tensan(expect="crash")
        def test_it():
            assert {name for name in sys.modules if "tensan" in name} == {
                "tensan", "tensan.pytest_plugin"}
            assert "libtensan" not in open("/proc/self/maps").read()
        """)
        self.expect(0, *PYTEST, "--strict-markers")
