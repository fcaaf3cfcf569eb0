"""Every descendant's finding reaches the verdict, or the closing line says why it cannot."""

import os
import re
import shutil
import socket
import subprocess
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor

import harness
from harness import CHECKER, SCALE, RunTest

# The child does CHANGE, and then makes a short call, in the same program or in a new one.
WORKER = """#define _GNU_SOURCE
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
double cblas_dasum(int, const double *, int);
#define MUST(call) if ((call) != 0) abort()
#define RESTART fexecve(self, (char *[]){"worker", "again", NULL}, environ), abort()
int main(int argc, char **argv) {
  const int self = open("/proc/self/exe", O_RDONLY);
  if (argc == 1) {
    if (fork() != 0) return wait(NULL), 0;
    %s;
  }
  cblas_dasum(getenv("FIXED") ? 4 : 5, calloc(4, 8), 1);
}
"""
STARTER_HEADERS = """#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
"""
NOBODY = "MUST(setgid(65534)); MUST(setuid(65534));"
as_root = unittest.skipUnless(os.geteuid() == 0, "root, to become another user")


class Findings(RunTest):
    def setUp(self):
        """Uses a copy of tensan that any user can read, wherever the build is."""
        super().setUp()
        self.folder.chmod(0o755)
        for file, folder in [(harness.TENSAN, "bin"), (CHECKER, "lib")]:
            (self.folder / folder).mkdir()
            (self.folder / folder).chmod(0o755)
            os.chmod(shutil.copy(file, self.folder / folder), 0o755)
        self.program = self.folder / "bin/tensan"

    def worker(self, change):
        program = self.build("worker", WORKER % change, "-lblas")
        (self.folder / program).chmod(0o755)
        return program

    def assert_reaches_verdict(self, change):
        program = self.worker(change)
        result = self.check(program)
        self.assertEqual((result.returncode, result.kinds), (66, ["blas-short-array"]))
        self.assertRegex(result.stderr, r"(?s)needs 5 doubles.*SUMMARY.*\ntensan: 1 error,")
        result = self.check(program, env={"FIXED": "1"})
        self.assertEqual((result.returncode, result.kinds), (0, []))
        self.assertRegex(result.stderr, r"1 BLAS or LAPACK call checked.* unknown extent\n\Z")

    def test_a_child_may_give_up_its_descriptors_and_its_folder(self):
        for change in [
            'closefrom(0); MUST(chdir("/")); setsid()',
            "MUST(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}))",
            'close(0), close(1), close(2); MUST(chdir("/")); RESTART',
        ]:
            with self.subTest(change):
                self.assert_reaches_verdict(change)

    def test_a_daemon_that_ends_soon_after_the_program_counts(self):
        self.assert_reaches_verdict(
            "MUST(daemon(0, 0)); usleep(100000)"
        )

    @as_root
    def test_a_child_may_become_another_user(self):
        for change in [NOBODY, NOBODY + "RESTART", f'MUST(chroot("lib")); {NOBODY}']:
            with self.subTest(change):
                self.assert_reaches_verdict(change)

    @as_root
    def test_another_user_needs_none_of_the_files_in_the_options(self):
        (self.folder / "private").mkdir(0o700)
        program = self.worker(NOBODY + "RESTART")
        for rule, status in [("blas-short-array:*", 0), ("blas-overlap:*", 66)]:
            (self.folder / "private/known").write_text(rule)
            options = "suppressions=private/known:json_path=private/all:log_path=private/log"
            result = self.check(program, env={"TENSAN_OPTIONS": options})
            self.assertEqual(result.returncode, status, result.stderr)
            self.assertEqual("needs 5 doubles" in result.stderr, status == 66)
        self.assertEqual(len((self.folder / "private/all").read_text().splitlines()), 1)

    @as_root
    def test_a_user_who_cannot_read_the_checker_is_named(self):
        (self.folder / "lib").chmod(0o700)
        result = self.check(self.worker(NOBODY + "RESTART"))
        self.assertIn("; 1 program not checked (worker)", result.stderr)

    def test_the_launcher_answers_only_those_who_have_the_secret(self):
        with subprocess.Popen(
            [self.program, "run", "sh", "-c", "echo $TENSAN_RUN; read line"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ) as run:
            *_, name, secret = run.stdout.readline().strip().split(b":")
            stranger, friend = (socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) for _ in "12")
            with stranger, friend:
                for client, word in [(stranger, secret[::-1]), (stranger, b""), (friend, secret)]:
                    client.getsockname() or client.bind("")
                    client.sendto(word, b"\0" + name)
                (board,) = socket.recv_fds(friend, 1, 1)[1]
                self.assertEqual(os.fstat(board).st_mode & 0o777, 0o600)
                os.close(board)
                self.assertRaises(BlockingIOError, stranger.recv, 1, socket.MSG_DONTWAIT)

    def test_more_reports_than_the_launcher_has_room_for(self):
        source = """#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
double cblas_dasum(int, const double *, int);
int main(void) {
  for (int i = 0; i < 200; ++i) {
    if (fork() == 0) _exit(cblas_dasum(5, calloc(4, 8), 1));
  }
  while (wait(NULL) > 0) {}
}"""
        program = self.build("many", source, "-lblas")
        result = self.check(program, env={"TENSAN_OPTIONS": "symbolizer=none"})
        self.assertEqual(len({finding["pid"] for finding in result.findings}), 200)
        repeats = map(int, re.findall(r"(\d+) more process(?:es have| has)", result.stderr))
        self.assertEqual((result.stderr.count("\nSUMMARY: "), sum(repeats)), (1, 199))

    def test_a_run_inside_a_run_reports_to_both(self):
        inner = f"{self.program} run {self.build('scale', SCALE, '-lblas')} 1; true"
        result = self.check("sh", "-c", inner)
        self.assertEqual((result.returncode, result.kinds), (66, ["blas-short-array"]))
        self.assertNotIn("not checked", result.stderr)


class Unchecked(RunTest):
    STARTS = [
        'execl(file, file, "a", NULL)',
        'execle(file, file, "a", NULL, environ)',
        'execlp(file, file, "a", NULL)',
        "execv(file, words)",
        "execve(file, words, environ)",
        "execvp(file, words)",
        "execvpe(file, words, environ)",
        "fexecve(open(file, O_RDONLY), words, environ)",
        "execveat(AT_FDCWD, file, words, environ, 0)",
        'execveat(open(file, O_RDONLY), "", words, environ, AT_EMPTY_PATH)',
        "posix_spawn(&child, file, NULL, NULL, words, environ)",
        "posix_spawnp(&child, file, NULL, NULL, words, environ)",
        "if (vfork() == 0) execv(file, words), _exit(0)",
        'sprintf(line, "%s a", file), system(line)',
        'sprintf(line, "%s a", file), pclose(popen(line, "w"))',
    ]

    def test_however_a_program_starts_it_is_named_if_it_is_unchecked(self):
        echo = "#include <stdio.h>\nint main(int n, char **v) { printf(\"%d%s\", n, v[1]); }"
        self.build("alone", echo, "-static")
        self.build("shared", echo)
        cases = "".join(f"case {i}: {start}; break;\n" for i, start in enumerate(self.STARTS))
        source = f"""{STARTER_HEADERS}
int main(int argc, char **argv) {{
  char *file = argv[2], *words[] = {{file, "a", NULL}}, line[99];
  pid_t child;
  switch (atoi(argv[1])) {{ {cases} }}
  wait(NULL);
}}"""
        parent = self.build("parent", source)
        for i, start in enumerate(self.STARTS):
            for file, output in [("alone", "2a"), ("shared", "2a"), ("absent", "")]:
                with self.subTest(start, file=file):
                    result = self.check(parent, str(i), f"./{file}")
                    self.assertEqual((result.returncode, result.stdout), (0, output))
                    ending = r"1 program not checked \(alone\): .*" if file == "alone" else "linked"
                    self.assertRegex(result.stderr, ending + r"\n\Z")

    def test_a_start_has_its_usual_result_and_is_named_by_its_file(self):
        echo = """#include <stdio.h>
int main(int n, char **v, char **e) {
  for (int i = 1; i < n; ++i) printf("%s", v[i]);
  printf("%.3s", *e ? *e : "");
}"""
        self.build("alone", echo, "-static")
        words = [f'"{letter}"' for letter in "abcde"]
        # A call, what the program prints, and the name of the unchecked program.
        rows = [
            *(
                (f'execle("alone", "x", {", ".join([*words[:n], "NULL"])}, LIST("K=v"))',
                 "abcde"[:n] + "K=v", "alone")
                for n in range(6)
            ),
            ('execve("alone", LIST("x"), NULL)', "", "alone"),
            ('execve("alone", LIST("x"), LIST("TENSAN_RUNS=1", "TENSAN_FUN=1"))', "TEN", "alone"),
            ('execve("alone", LIST("x"), LIST("A=1", "TENSAN_RUN=another"))', "A=1", None),
            ('execveat(AT_FDCWD, "alone", LIST("x"), NULL, AT_EMPTY_PATH)', "", "alone"),
            ('(clearenv(), system("exit 3"))', "768", "sh"),
            ('(clearenv(), pclose(popen("exit 3", "r")))', "768", "sh"),
            ('popen("true", "x") == NULL', "1", None),
            ('execl("absent", "x", NULL)', "-1", None),
            ('execv(argv[argc], LIST("x"))', "-1", None),
            ('execveat(-1, argv[argc], LIST("x"), environ, AT_EMPTY_PATH)', "-1", None),
            ('execveat(-1, "", (char **)argv[argc], environ, AT_EMPTY_PATH)', "-1", None),
            ('execle("alone", argv[argc], LIST("K=v"))', "K=v", "alone"),
            ('posix_spawn(NULL, "absent", NULL, NULL, LIST("x"), environ) == ENOENT', "1", None),
        ]
        cases = "".join(f'case {i}: printf("%d", {row[0]}); break;\n' for i, row in enumerate(rows))
        source = f"""{STARTER_HEADERS}#define LIST(...) ((char *[]){{__VA_ARGS__, NULL}})
int main(int argc, char **argv) {{ switch (atoi(argv[1])) {{ {cases} }} }}"""
        parent = self.build("parent", source)
        # The launcher waits a moment for each unchecked program, so these run side by side.
        with ThreadPoolExecutor(len(rows)) as pool:
            results = pool.map(lambda i: self.tensan("run", parent, str(i)), range(len(rows)))
        for (call, output, name), result in zip(rows, results):
            with self.subTest(call):
                self.assertEqual((result.returncode, result.stdout), (0, output), result.stderr)
                named = re.findall(r"not checked \((.*?)\)", result.stderr)
                self.assertEqual(named, [name] if name else [])

    def test_a_program_that_has_no_launcher_may_start_another(self):
        result = self.check("env", "--unset=TENSAN_RUN", "env", "echo", "started")
        self.assertEqual((result.returncode, result.stdout), (0, "started\n"))

    def test_a_child_without_the_environment_is_named(self):
        scale = self.build("scale", SCALE, "-lblas")
        for clear in ("-i", "--unset=LD_PRELOAD", "--unset=TENSAN_RUN"):
            self.assertIn("1 program not checked (scale)", self.check("env", clear, scale).stderr)

    def test_scripts_and_the_loader_are_checked(self):
        for name, text in [("marked", "#!/bin/sh\ntrue\n"), ("unmarked", "true\n")]:
            (self.folder / name).write_text(text)
            (self.folder / name).chmod(0o755)
        for command in (["./marked"], ["./unmarked"], ["/lib64/ld-linux-x86-64.so.2", "/bin/true"]):
            for prefix in ([], ["env"]):
                result = self.check(*prefix, *command)
                self.assertEqual(result.returncode, 0)
                self.assertNotIn("not checked", result.stderr)

    def test_a_process_that_outlives_the_run_is_mentioned_and_reports_for_itself(self):
        self.build("scale", SCALE, "-lblas")
        script = (
            "import os, sys\n"
            "if os.fork() == 0: sys.stdin.read(); print(os.system('./scale 1') >> 8)"
        )
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        command = [self.program, "run", sys.executable, "-c", script]
        with subprocess.Popen(command, cwd=self.folder, text=True, **pipes) as run:
            self.assertEqual(run.wait(), 0)
            output, errors = run.communicate()
        self.assertEqual(output, "66\n")
        self.assertRegex(errors, r"(?s)still running.*ERROR: tensan: blas-short-array")
