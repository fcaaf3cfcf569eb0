"""How a process finds the launcher, and what it can send there."""

import os
import subprocess

from harness import CHECKER, SCALE, TENSAN, RunTest

# Splits the launcher's address, and runs a command with the parts that the script has changed.
READDRESS = """IFS=: read inode path socket secret <<end
$TENSAN_RUN
end
%s
TENSAN_RUN=$inode:$path:$socket:$secret exec "$@"
"""

# The interface that diag/launcher.h describes, as a program that links tensan would use it.
INTERFACE = """#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
const struct Launcher {
  bool (*is_listening)(void);
  void (*count_finding)(unsigned char severity);
  void (*note_crash_reported)(void);
  unsigned (*begin_message)(void);
  bool (*send)(unsigned message, unsigned char channel, const char *, size_t, bool is_last);
  struct { dev_t device; ino_t inode; bool is_terminal; } standard_error;
  const char *suppressions_path, *suppressions;
} *launcher;
enum { WARNING, ERROR };
__attribute__((constructor)) static void find(void) {
  launcher = ((const struct Launcher *(*)(void))dlsym(RTLD_DEFAULT, "tensan_launcher_v1"))();
}
static bool say(const char *text) {
  return launcher->send(launcher->begin_message(), 0, text, strlen(text), true);
}
"""


class Joining(RunTest):
    def check_readdressed(self, change, *command):
        return self.check("sh", "-c", READDRESS % change, "sh", *command)

    def test_without_the_path_it_asks_by_the_socket_and_keeps_no_descriptor(self):
        self.build("scale", SCALE, "-lblas")
        plain = subprocess.check_output(["ls", "/proc/self/fd"], text=True)
        (self.folder / "other").write_text("another process's file")
        for path in "absent", "other":
            script = "ls /proc/self/fd; ./scale 1"
            result = self.check_readdressed(f"path={path}", "sh", "-c", script)
            self.assertEqual((result.stdout, result.kinds), (plain, ["blas-short-array"]))

    def test_with_a_wrong_address_a_process_reports_for_itself(self):
        scale = self.build("scale", SCALE, "-lblas")
        for change in [
            "inode=$((inode + 1))",
            "inode=junk",
            "path=absent socket=",
            "path=absent socket=$socket-gone",
        ]:
            with self.subTest(change):
                result = self.check_readdressed(change, scale, "1")
                self.assertEqual((result.returncode, result.kinds), (66, []))
                self.assertRegex(result.stderr, r"(?s)ERROR: tensan: blas-short.*tensan: 0 errors")

    def test_a_file_that_is_too_short_for_a_board_is_left_alone(self):
        change = """truncate -s $(($(stat -Lc %s $path) - 2)) short
            inode=$(stat -c %i short) path=short"""
        self.assertEqual(self.check_readdressed(change, "true").returncode, 0)
        self.assertEqual(set((self.folder / "short").read_bytes()), {0})

    def test_naming_an_unchecked_program_does_not_make_it_checked(self):
        self.build("alone", "int main(void) {}", "-static")
        result = self.check("sh", "-c", "./alone; cat alone >/dev/null")
        self.assertIn("; 1 program not checked (alone)", result.stderr)

    def test_a_checked_run_of_a_program_does_not_cover_an_unchecked_one(self):
        result = self.check("sh", "-c", "env -i /bin/true; /bin/true")
        self.assertIn("; 1 program not checked (true)", result.stderr)

    def test_if_the_launcher_is_killed_a_process_reports_for_itself(self):
        source = """#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
double cblas_dasum(int, const double *, int);
int main(void) {
  if (fork() != 0) return wait(NULL);
  puts("ready"), fflush(stdout), getchar();
  cblas_dasum(5, calloc(4, 8), 1);
}"""
        command = [TENSAN, "run", self.build("orphan", source, "-lblas")]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        with subprocess.Popen(command, cwd=self.folder, text=True, **pipes) as launcher:
            launcher.stdout.readline()
            launcher.kill()
            launcher.wait()
            self.assertIn("SUMMARY: tensan: blas-short-array", launcher.communicate(timeout=60)[1])


class Interface(RunTest):
    def compile(self, source):
        return self.build("program", INTERFACE + source)

    def test_text_of_any_length_arrives_whole(self):
        # The last is longer than the whole mailbox.
        sizes = [1, 4079, 4080, 4081, 2 * 4080, 600000]
        texts = [("0123456" * size)[:size - 1] + "\n" for size in sizes]
        source = """int main(void) {
  char *line = NULL;
  for (size_t room = 0; getline(&line, &room, stdin) > 0;) if (!say(line)) return 1;
}"""
        result = self.check(self.compile(source), input="".join(texts))
        self.assertEqual(result.returncode, 0)
        self.assertTrue(result.stderr.splitlines(keepends=True)[:-1] == texts)

    def test_a_report_comes_before_what_the_program_prints_next(self):
        # The sender gives up waiting after a second.
        source = """int main(void) {
  for (int i = 1; i <= 20; ++i) {
    struct timespec start, end;
    struct stat errors;
    clock_gettime(CLOCK_MONOTONIC, &start), say("x"), clock_gettime(CLOCK_MONOTONIC, &end);
    fstat(2, &errors);
    double seconds = end.tv_sec - start.tv_sec + (end.tv_nsec - start.tv_nsec) / 1e9;
    if (errors.st_size < i && seconds < 1) return 1;
  }
}"""
        with open(self.folder / "errors", "w") as errors:
            command = [TENSAN, "run", self.compile(source)]
            self.assertEqual(subprocess.call(command, cwd=self.folder, stderr=errors), 0)

    def test_sending_fails_once_the_launcher_has_gone(self):
        source = """int main(void) {
  if (fork() != 0) return raise(SIGTERM);
  getchar();
  printf("%d %d", launcher->is_listening(), say("late"));
}"""
        command = [TENSAN, "run", self.compile(source)]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        with subprocess.Popen(command, cwd=self.folder, text=True, **pipes) as launcher:
            launcher.wait(60)
            self.assertEqual(launcher.communicate(timeout=60)[0], "0 0")

    def test_it_has_the_suppressions_and_knows_the_terminal(self):
        (self.folder / "known").write_text("hang:*\n")
        source = """int main(void) {
  printf("%d %s %s", launcher->standard_error.is_terminal, launcher->suppressions_path,
         launcher->suppressions);
}"""
        ours, terminal = os.openpty()
        self.addCleanup(os.close, ours)
        self.addCleanup(os.close, terminal)
        output = subprocess.check_output(
            [TENSAN, "run", self.compile(source)],
            cwd=self.folder,
            env={**os.environ, "TENSAN_OPTIONS": "suppressions=known"},
            stderr=terminal,
            text=True,
        )
        self.assertEqual(output, f"1 {self.folder.resolve()}/known hang:*\n")

    def test_what_a_childs_abort_handler_reports_is_held_and_nothing_after_it(self):
        source = """static void handle(int number) {
  launcher->count_finding(ERROR), launcher->count_finding(ERROR), launcher->count_finding(WARNING);
  say("held\\n");
}
int main(int argc, char **argv) {
  if (fork() != 0) return wait(NULL), argc - 1;
  signal(SIGABRT, handle), raise(SIGABRT);
  launcher->count_finding(WARNING), say("shown\\n");
}"""
        program = self.compile(source)
        result = self.check(program)
        self.assertEqual(result.returncode, 0)
        self.assertRegex(result.stderr, r"\Ashown\ntensan: 0 errors, 1 warning;.*; 3 aborts in")
        result = self.check(program, "fail")
        self.assertEqual(result.returncode, 66)
        self.assertRegex(result.stderr, r"\Ashown\nheld\ntensan: 2 errors, 2 warnings;")


class Counts(RunTest):
    def setUp(self):
        super().setUp()
        self.names = ["dlaq", "dlar", "dlas", "dlat", "d" + "x" * 30]
        blas = "void dgemm_() {} void zgemm_() {} void dscal_() {}"
        blas += "".join(f"void {name}_() {{}}" for name in self.names)
        self.library = self.build("libsmall.so", blas, "-shared", "-fPIC")

    def test_no_call_is_lost_when_there_are_more_threads_than_tallies(self):
        source = """#include <pthread.h>
void dscal_(int *, double *, double *, int *);
static void *scale(void *times) {
  int one = 1;
  double x = 1;
  for (long i = 0; i < (long)times; ++i) dscal_(&one, &x, &(double){1}, &one);
  return 0;
}
int main(void) {
  pthread_t threads[2];
  for (int round = 0; round <= 2100; ++round) {
    void *times = (void *)(round % 2100 == 0 ? 100000L : 1L);
    for (int i = 0; i < 2; ++i) pthread_create(&threads[i], 0, scale, times);
    for (int i = 0; i < 2; ++i) pthread_join(threads[i], 0);
  }
}"""
        result = self.check(self.build("threads", source, self.library, "-pthread"))
        self.assertIn(f"; {400000 + 2 * 2099} BLAS or LAPACK calls checked", result.stderr)

    def test_each_unchecked_routine_is_named_once(self):
        calls = "".join(f"void {name}_(); {name}_();" for name in self.names)
        program = self.build("caller", f"int main(void) {{ {calls} }}", self.library)
        result = self.check("sh", "-c", f"{program}; {program}")
        self.assertIn(f"10 calls unchecked (dlaq, dlar, dlas, dlat, d{'x' * 22}),", result.stderr)
        alone = subprocess.run([program], cwd=self.folder, env={"LD_PRELOAD": str(CHECKER)})
        self.assertEqual(alone.returncode, 0)
