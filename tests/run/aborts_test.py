"""A child that aborts on purpose, as in a death test, does not fail the run."""

from harness import RunTest

PROGRAM = """#include <assert.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
static void give_up() { abort(); }
int main(int argc, char **argv) {
  if (fork() > 0) return wait(0), atoi(argv[2]);
  assert(*argv[1] != 's');
  if (*argv[1] == 'h') free((char *)calloc(1, 64) + 16);
  if (*argv[1] == 'q') qsort(argv, 2, sizeof *argv, (__compar_fn_t)give_up);
  if (*argv[1] == 'k') kill(getpid(), SIGABRT);
  if (*argv[1] == 'r') signal(SIGABRT, (__sighandler_t)getpid);
  abort();
}
"""


class Aborts(RunTest):
    def setUp(self):
        super().setUp()
        self.build("program", PROGRAM, "-w")

    def verdict(self, way, status):
        result = self.check("./program", way, str(status))
        found = [(each["severity"], each["kind"]) for each in result.findings]
        return result, (result.returncode, found)

    def test_it_is_only_counted_if_the_program_succeeds(self):
        for way in "statement", "call", "qsort callback", "kill", "returning handler":
            result, verdict = self.verdict(way, 0)
            self.assertEqual(verdict, (0, []))
            self.assertIn("; 1 abort in child processes", result.stderr)

    def test_it_is_a_warning_if_the_program_fails(self):
        result, verdict = self.verdict("statement", 3)
        self.assertEqual(verdict, (3, [("warning", "crash")]))
        self.assertRegex(result.stderr, r"in main \S*program.c:8(.|\n)*0 errors, 1 warning;")

    def test_an_abort_for_a_damaged_heap_is_an_error(self):
        self.assertEqual(self.verdict("heap", 0)[1], (66, [("error", "crash")]))
