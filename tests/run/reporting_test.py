"""What the checker puts in a report, and what making one needs of the process."""

import os
import subprocess
import sys

from harness import CHECKER, SCALE, RunTest

PRELUDE = """#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>
double cblas_dasum(int, const double *, int);
static long pages(void) {
  char text[99] = "";
  int file = open("/proc/self/statm", O_RDONLY);
  return read(file, text, 98), close(file), atol(text);
}
static void leave_kibibytes(long spare) {
  setrlimit(RLIMIT_AS, &(struct rlimit){pages() * getpagesize() + 1024 * spare, RLIM_INFINITY});
}
"""


class Reporting(RunTest):
    def compile(self, source, *flags):
        blas = """double cblas_dasum() { return 0; } void cblas_dgemm() {} void cblas_zgemm() {}"""
        library = self.build("libsmall.so", blas, "-shared", "-fPIC")
        return self.build("program", PRELUDE + source, "-w", "-pthread", *flags, library)

    def test_a_stack_starts_in_the_program_and_has_the_depth_that_was_asked_for(self):
        program = self.compile(
            """double descend(int n) {
  return n > 0 ? descend(n - 1) : cblas_dasum(5, calloc(4, 8), 1);
}
int main(void) { descend(100); }"""
        )
        for depth in 1, 2, 64:
            result = self.check(program, env={"TENSAN_OPTIONS": f"stack_trace_depth={depth}"})
            sizes = [len(stack["frames"]) for stack in result.findings[0]["stacks"]]
            self.assertEqual(sizes, [depth, min(depth, 16)])
            for stack in result.findings[0]["stacks"]:
                self.assertEqual({frame["function"] for frame in stack["frames"]}, {"descend"})

    def test_python_frames_follow_the_native_ones_and_go_with_them(self):
        self.compile("int main(void) {}")
        script = """import ctypes
calloc = ctypes.CDLL(None).calloc
calloc.restype = ctypes.c_void_p
def total(): ctypes.CDLL("./libsmall.so").cblas_dasum(5, ctypes.c_void_p(calloc(4, 8)), 1)
total()"""
        for depth, has_python in (4, True), (0, False):
            options = f"stack_trace_depth={depth}:symbolizer=/bin/true"
            result = self.check(sys.executable, "-Sc", script, env={"TENSAN_OPTIONS": options})
            self.assertEqual(result.kinds, ["blas-short-array"])
            self.assertEqual("in total <string>:4" in result.stderr, has_python, result.stderr)

    def test_reports_give_their_memory_back(self):
        program = self.compile(
            """#define SHORT cblas_dasum(5, x, 1)
int main(void) {
  double *x = calloc(4, 8);
  SHORT;
  long before = pages();
  SHORT; SHORT; SHORT; SHORT; SHORT; SHORT; SHORT; SHORT;
  printf("%ld", (pages() - before) * getpagesize());
}"""
        )
        options = "halt_on_error=0:symbolizer=/bin/true"
        result = self.check(program, env={"TENSAN_OPTIONS": options})
        self.assertEqual(len(result.findings), 9)
        self.assertLess(int(result.stdout), 1 << 20)

    def test_heap_reports_give_their_memory_back_and_have_the_depth_that_was_asked_for(self):
        program = self.compile(
            """#define OVERRUN(n) free(memset(calloc(n, 1), 0, n + 1))
void all(int depth) {
  if (depth > 0) return all(depth - 1);
  OVERRUN(8);
  long before = pages();
  OVERRUN(9); OVERRUN(10); OVERRUN(11); OVERRUN(12); OVERRUN(13); OVERRUN(14); OVERRUN(15);
  printf("%ld", pages() - before);
}
int main(void) { all(9); }""",
            "-fno-builtin",
        )
        options = "halt_on_error=0:symbolizer=none:stack_trace_depth=3"
        result = self.check(program, env={"TENSAN_OPTIONS": options})
        depths = [[len(stack["frames"]) for stack in each["stacks"]] for each in result.findings]
        self.assertEqual((depths, result.stdout), ([[3, 3]] * 8, "0"))

    def test_without_memory_an_overrun_still_counts(self):
        source = "int main(void) { char *x = malloc(8); leave_kibibytes(0), x[8] = 0; }"
        result = self.check(self.compile(source))
        self.assertEqual(result.returncode, 66)
        self.assertIn("heap-overflow\nthere is no memory to say more", result.stderr)

    def test_without_memory_a_finding_still_counts(self):
        program = self.compile(
            """int main(void) {
  double *x = calloc(4, 8);
  cblas_dasum(4, x, 1), leave_kibibytes(900), cblas_dasum(5, x, 1);
}"""
        )
        result = self.check(program)
        self.assertEqual(result.returncode, 66)
        self.assertIn("ERROR: tensan: blas-short-array", result.stderr)
        self.assertIn("tensan: no memory for the rest of the report\n", result.stderr)

    def test_without_memory_a_crash_is_still_reported(self):
        program = self.compile("int main(void) { leave_kibibytes(512); *(volatile int *)8 = 0; }")
        result = self.check(program)
        self.assertEqual(result.returncode, 66)
        self.assertIn("write to address 0x8", result.stderr)

    def test_without_memory_for_its_records_the_checker_says_so(self):
        program = self.compile(
            """static char stacks[4000][32 << 10];
static void *idle(void *unused) { for (;;) pause(); }
int main(void) {
  mallopt(M_TOP_PAD, 8 << 20), malloc(100 << 10), malloc(100 << 10);  // The heap keeps some room.
  pthread_attr_t own;
  pthread_attr_init(&own);
  leave_kibibytes(0);
  for (int i = 0; i < 4000; ++i) {
    pthread_attr_setstack(&own, stacks[i], sizeof stacks[i]);
    if (pthread_create(&(pthread_t){0}, &own, idle, 0) != 0) return 1;
  }
}"""
        )
        result = self.check(program)
        self.assertEqual(result.returncode, 2)
        self.assertIn("tensan: the checker is out of memory\n", result.stderr)

    def test_the_settings_are_read_before_the_program_can_change_them(self):
        source = SCALE.replace("{ return", '{ chdir("/"), setenv("PATH", "/absent", 1); return')
        program = self.build("scale", "#include <unistd.h>\n" + source, "-lblas")
        self.assertRegex(self.check(program, "1").stderr, r"in main \S*scale.c:4")
        env = {**os.environ, "LD_PRELOAD": str(CHECKER), "TENSAN_OPTIONS": "json_path=no/such"}
        result = subprocess.run(["true"], env=env, capture_output=True, text=True)
        self.assertEqual(result.returncode, 2)
        self.assertIn("cannot write to json_path 'no/such'", result.stderr)
