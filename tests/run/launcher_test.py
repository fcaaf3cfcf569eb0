"""The launcher leaves the program as it was, and gathers what its processes find."""

import os
import select
import shutil
import signal
import subprocess
import sys

from harness import CHECKER, SCALE, SPECIMENS, TENSAN, RunTest


class Transparency(RunTest):
    def test_input_output_arguments_and_status_pass_through(self):
        script = 'cat; printf "<%s>" "$@"; echo note >&2; exit 7'
        result = self.check("sh", "-c", script, "sh", "--json", "[a,b]", "", "--", input="in")
        self.assertEqual((result.returncode, result.stdout), (7, "in<--json><[a,b]><><-->"))
        self.assertRegex(result.stderr, r"\Anote\ntensan: 0 errors, 0 warnings; .*\n\Z")
        self.assertEqual(result.findings, [])

    def test_the_two_dashes_are_optional(self):
        self.assertEqual(
            self.tensan("run", "--timeout=9", "printf", "%s", "--json").stdout, "--json"
        )

    def test_the_program_has_no_new_files_or_signal_settings(self):
        command = ["sh", "-c", "ls /proc/self/fd; grep -E 'Sig(Ign|Blk)' /proc/self/status"]

        def prepare():
            signal.signal(signal.SIGHUP, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])

        plain = subprocess.check_output(command, preexec_fn=prepare, text=True)
        self.assertEqual(self.check(*command, preexec_fn=prepare).stdout, plain)

    def test_death_by_a_signal_is_passed_back(self):
        result = self.check("sh", "-c", "kill -TERM $$")
        self.assertEqual((result.returncode, result.findings), (-signal.SIGTERM, []))

    def start(self, script, **options):
        process = subprocess.Popen(
            [TENSAN, "run", "--", sys.executable, "-uc", script],
            text=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            **options,
        )
        self.enterContext(process)
        return process

    def test_signals_are_passed_on(self):
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGXCPU):
            process = self.start(
                f"import signal; signal.pthread_sigmask(signal.SIG_BLOCK, [{number}]);"
                f"print('ready'); signal.sigwait([{number}]); exit(5)"
            )
            process.stdout.readline()
            process.send_signal(number)
            self.assertEqual(process.wait(60), 5)

    def test_a_signal_to_the_whole_group_arrives_once(self):
        # These signals are queued, and the lower is delivered first.
        first, last = signal.SIGRTMIN + 1, signal.SIGRTMIN + 2
        process = self.start(
            f"import signal; both = [{first}, {last}];"
            "signal.pthread_sigmask(signal.SIG_BLOCK, both); print('ready')\n"
            f"while (number := signal.sigwait(both)) != {last}: print('got')",
            start_new_session=True,
        )
        process.stdout.readline()
        os.killpg(process.pid, first)
        process.send_signal(last)
        self.assertEqual(process.stdout.read(), "got\n")

    def test_gccs_asan_starts_whatever_its_options(self):
        program = self.build("scale", SCALE, "-lblas", "-fsanitize=address")
        self.assertEqual(self.check("env", "ASAN_OPTIONS=detect_leaks=0", program).returncode, 0)

    def test_killing_the_launcher_kills_the_program(self):
        process = self.start("import time; print('ready'); time.sleep(600)")
        process.stdout.readline()
        process.kill()
        self.assertEqual(process.stdout.read(), "")

    def test_closing_standard_output_is_seen(self):
        process = self.start("import os; os.close(1); os.read(0, 1)")
        self.assertEqual(process.stdout.read(), "")
        self.assertIsNone(process.poll())

    def test_closing_standard_input_or_an_inherited_pipe_is_seen(self):
        reader, writer = os.pipe()
        self.addCleanup(os.close, reader)
        process = self.start(
            "import os, time; os.close(0); os.close(3); time.sleep(600)",
            preexec_fn=lambda: (os.dup2(writer, 3), os.set_inheritable(3, True)),
            close_fds=False,
        )
        self.addCleanup(process.kill)
        os.close(writer)
        for end in reader, process.stdin:
            watch = select.poll()
            watch.register(end, 0)  # It then waits only for the other end to close.
            self.assertTrue(watch.poll(60000))

    def test_the_environment_gains_only_what_the_checker_needs(self):
        script = 'echo "$LD_PRELOAD"; echo "$ASAN_OPTIONS"; echo "$TENSAN_OPTIONS"'
        given = {"LD_PRELOAD": "", "ASAN_OPTIONS": "verbosity=0", "TENSAN_OPTIONS": "seed=1:seed=2"}
        self.assertEqual(
            self.check("sh", "-c", script, env=given).stdout.splitlines(),
            [str(CHECKER.resolve()), "verify_asan_link_order=0:verbosity=0", "seed=1:seed=2"],
        )

    def test_options_are_rewritten_for_processes_in_other_folders(self):
        here = self.folder.resolve()
        (here / "stdout").touch()
        for given, passed in [
            ("log_path=log", f"log_path={here}/log"),
            ("log_path=stderr", "log_path=stderr"),
            ("log_path=stdout:suppressions=stdout", f"suppressions={here}/stdout:log_path=stdout"),
            ("json_path=all:help=1:exitcode=1", "exitcode=1"),
        ]:
            env = {"TENSAN_OPTIONS": f"seed=0:{given}"}
            result = self.check("printenv", "TENSAN_OPTIONS", env=env)
            self.assertCountEqual(result.stdout.strip().split(":"), ["seed=0", *passed.split(":")])

    def test_the_programs_own_preload_still_works(self):
        self.build(
            "own.so",
            'char *secure_getenv(const char *n) { return *n == 81 ? "mine" : 0; }',
            "-shared",
            "-fPIC",
        )
        program = self.build(
            "ask",
            "#include <stdio.h>\nchar *secure_getenv(const char *);\n"
            'int main(void) { puts(secure_getenv("Q")); }',
        )
        result = self.check("env", program, env={"LD_PRELOAD": str(self.folder / "own.so")})
        self.assertEqual((result.returncode, result.stdout), (0, "mine\n"))

    def test_it_works_from_a_folder_with_a_space(self):
        for file, folder in [(TENSAN, "a b/bin"), (CHECKER, "a b/lib")]:
            (self.folder / folder).mkdir(parents=True)
            shutil.copy(file, self.folder / folder)
        command = [self.folder / "a b/bin/tensan", "run", self.build("scale", SCALE, "-lblas"), "1"]
        self.assertEqual(
            subprocess.run(command, cwd=self.folder, capture_output=True).returncode, 66
        )


class Findings(RunTest):
    def setUp(self):
        super().setUp()
        self.scale = self.build("scale", SCALE, "-lblas")

    def test_a_hidden_childs_finding_is_shown_and_sets_the_status(self):
        result = self.check("sh", "-c", "cd /; $OLDPWD/scale 1 2>/dev/null; exit 0")
        self.assertEqual((result.returncode, result.kinds), (66, ["blas-short-array"]))
        self.assertRegex(result.stderr, r"SUMMARY: tensan: blas-short-array \S*scale.c:3 in main")

    def test_reports_of_many_processes_do_not_mix(self):
        # Copies, since the same report from another process would be left out.
        script = "for i in a b c d e f; do cp scale $i; ./$i 1 & done; wait"
        result = self.check("sh", "-c", script)
        self.assertEqual(len({finding["pid"] for finding in result.findings}), 6)
        marks = [
            line[:2] for line in result.stderr.splitlines() if line.startswith(("==", "SUMMARY"))
        ]
        self.assertEqual(marks, ["==", "SU"] * 6)

    def test_without_halting_the_childs_own_status_stands(self):
        result = self.check(
            "sh", "-c", "./scale 1; echo $?", env={"TENSAN_OPTIONS": "halt_on_error=0:exitcode=9"}
        )
        self.assertEqual((result.returncode, result.stdout), (9, "0\n"))

    def test_suppressions_hold_after_a_change_of_folder(self):
        (self.folder / "known").write_text("blas-short-array:scale.c\n")
        result = self.check(
            "sh", "-c", "cd /; $OLDPWD/scale 1", env={"TENSAN_OPTIONS": "suppressions=known"}
        )
        self.assertEqual((result.returncode, result.findings), (0, []))

    def test_an_earlier_json_file_is_replaced(self):
        self.assertEqual(len(self.check(self.scale, "1").findings), 1)
        self.assertEqual(self.check(self.scale).findings, [])

    def test_the_closing_line_counts(self):
        program = self.build(
            "mixed",
            "double cblas_dasum(int, double *, int); void dlaed0_();\n"
            "int main(int n) { double x[2] = {0}; if (n > 1) dlaed0_();\n"
            "  cblas_dasum(2, x, 1); cblas_dasum(2, x, 1); }",
            "-llapack",
            "-lblas",
        )
        self.assertEqual(
            self.check("sh", "-c", f"{program}; ./scale").stderr,
            "tensan: 0 errors, 0 warnings; 3 BLAS or LAPACK calls checked, 0 calls "
            "unchecked, 0 arrays of unknown extent\n",
        )
        self.assertIn("no call was intercepted", self.check("true").stderr)

    def test_a_librarys_own_calls_are_not_checked(self):
        source = """#include <lapacke.h>
int main(void) { return LAPACKE_dgeqrf(LAPACK_COL_MAJOR, 2, 2, (double[]){1, 2, 3, 4}, 2,
                                       (double[2]){0}); }"""
        result = self.check(self.build("factor", source, "-llapacke"))
        self.assertIn("; 1 BLAS or LAPACK call checked, 0 calls unchecked", result.stderr)

    def test_a_static_program_does_not_pass(self):
        program = self.build(
            "alone", "int main(int n) { return n == 2 ? *(volatile int *)0 : n / 3; }", "-static"
        )
        result = self.check(program)
        self.assertEqual(result.returncode, 2)
        self.assertIn("nothing was intercepted; 1 program not checked (alone)", result.stderr)
        result = self.check(program, "crash")
        self.assertEqual((result.returncode, result.kinds), (66, ["crash"]))
        self.assertEqual(
            result.findings[0]["message"], "'./alone' died of SIGSEGV without giving its stack"
        )
        result = self.check(program, "crash", env={"TENSAN_OPTIONS": "log_path=stdout"})
        self.assertIn("died of SIGSEGV", result.stdout)
        self.assertEqual(self.check(program, "fail", "instead").returncode, 1)

    def test_a_group_can_be_left_out(self):
        result = self.check(self.scale, "1", flags=["--skip", "env,blas"])
        self.assertEqual((result.returncode, result.findings), (0, []))
        result = self.check("sh", "-c", "kill -SEGV $$", flags=["--skip", "crashes"])
        self.assertEqual((result.returncode, result.findings), (-signal.SIGSEGV, []))

    def test_so_can_each_group_of_fork_checks(self):
        hung = ["hang", "hang"]
        for group, name, kinds in [
            ("env", "setenv_in_fork_handler", []),
            ("fork", "mutex_held_at_fork", hung),
            ("openmp", "gomp_after_fork", hung),
        ]:
            program = self.build(name, (SPECIMENS / f"{name}.c").read_text(), "-fopenmp")
            flags = ["--skip", group, "--timeout", "2" if kinds else "100"]
            self.assertEqual(self.check(program, flags=flags).kinds, kinds)


class Timeout(RunTest):
    def test_it_shows_every_stack_and_ends_the_tree(self):
        (self.folder / "stuck.py").write_text(
            "import os, threading, time\n"
            "def wait_in_thread(): time.sleep(600)\n"
            "threading.Thread(target=wait_in_thread).start()\n"
            "os.system('setsid sleep 600 & echo $!')\n"
            "threading.Event().wait()\n"
        )
        result = self.check(sys.executable, "stuck.py", flags=["--timeout", "3"])
        self.assertEqual((result.returncode, result.kinds), (66, ["hang", "hang"]))
        self.assertIn("\n'sleep' is still running after the timeout of 3 s\n", result.stderr)
        self.assertRegex(result.stderr, r"in wait_in_thread \S*stuck.py:2")
        self.assertRegex(result.stderr, r"in <module> \S*stuck.py:5")
        self.assertFalse(os.path.exists(f"/proc/{int(result.stdout)}/exe"))

    def test_a_process_that_has_answered_says_what_it_was_doing_and_goes_no_further(self):
        blas = """#include <unistd.h>
void cblas_dgemm() {} void cblas_zgemm() {} void cblas_dasum() { pause(), write(1, "on", 2); }"""
        self.build("libstuck.so", blas, "-shared", "-fPIC")
        result = self.check(self.build("scale", SCALE, "./libstuck.so"), flags=["--timeout", "2"])
        self.assertEqual((result.stdout, result.kinds), ("", ["hang"]))
        self.assertIn("in a call of dasum with n=4", result.findings[0]["message"])

    def test_a_process_that_cannot_answer_is_still_ended(self):
        program = self.build("deaf", "int pause(void); int main(void) { pause(); }", "-static")
        result = self.check(program, flags=["--timeout", "0.5"])
        self.assertEqual((result.returncode, result.kinds), (66, ["hang"]))
        self.assertIn("'deaf'", result.findings[0]["message"])


class BadUsage(RunTest):
    def refuse(self, message, *arguments, **options):
        result = self.tensan("run", *arguments, **options)
        self.assertEqual((result.returncode, result.stdout), (2, ""))
        self.assertIn(message, result.stderr)

    def test_nothing_runs(self):
        ran = ["--", "echo", "ran"]
        self.refuse("there is no command")
        self.refuse("there is no command", "--json", "x", "--")
        self.refuse("cannot write to 'no/such': No such file", "--json", "no/such", *ran)
        self.refuse("cannot write to '.'", "--json", ".", *ran)
        self.refuse("cannot write to log_path", *ran, env={"TENSAN_OPTIONS": "log_path=no/such"})
        self.refuse("unknown group 'blass'", "--skip", "blass", *ran)
        for seconds in ("0", "-1", "nan", "soon", "1e99"):
            self.refuse("--timeout", "--timeout", seconds, *ran)

    def test_a_missing_program_leaves_earlier_findings_alone(self):
        (self.folder / "old").write_text("kept\n")
        self.refuse(
            "cannot run 'no-such-program': No such file", "--json", "old", "--", "no-such-program"
        )
        self.refuse("cannot run './old': Permission denied", "--", "./old")
        self.assertEqual((self.folder / "old").read_text(), "kept\n")

    def test_a_missing_checker_is_named(self):
        (self.folder / "bin").mkdir()
        self.program = shutil.copy(TENSAN, self.folder / "bin")
        self.refuse("libtensan_checker.so", "echo", "ran")

    def test_a_full_disk_is_an_error(self):
        self.refuse(
            "No space left", "--json", "/dev/full", "--", self.build("scale", SCALE, "-lblas"), "1"
        )
