"""When the checker calls into Python. A stand-in for the interpreter records the calls."""

from harness import RunTest

INTERPRETER = """#include <stdio.h>
#include <stdlib.h>
int is_initialised = 1;
__thread int holds_lock;
int Py_IsInitialized(void) { return is_initialised; }
void *PyGILState_GetThisThreadState(void) { return &holds_lock; }
int PyGILState_Check(void) { return holds_lock; }
void *PyEval_SaveThread(void) { return printf("released "), holds_lock = 0, &holds_lock; }
void PyEval_RestoreThread(int *thread) { printf("taken "), *thread = 1; }
void _Py_DumpTraceback(int fd, void *state) { dprintf(fd, "  File \\"a.py\\", line 1 in step\\n"); }
void set_in_interpreter(void) { setenv("MODE", "new", 1); }
"""

# One thread reads the environment while another, which holds the interpreter's lock, changes it.
PROGRAM = """#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
extern int is_initialised;
extern __thread int holds_lock;
void set_in_interpreter(void);
static char *way;
static _Atomic int reads;
static int is(const char *name) { return strcmp(way, name) == 0; }
static void *read_often(void *unused) {
  holds_lock = is("locked reader");
  for (;; ++reads) getenv("MODE"), usleep(100);
}
static void *write_once(void *unused) {
  while (reads == 0) usleep(100);
  holds_lock = !is("unlocked writer");
  is("extension") ? setenv("MODE", "new", 1) : set_in_interpreter();
}
int main(int argc, char **argv) {
  pthread_t thread;
  way = argv[1];
  is_initialised = !is("finalised");
  pthread_create(&thread, 0, read_often, 0);
  if (is("worker")) return pthread_create(&thread, 0, write_once, 0) || pthread_join(thread, 0);
  write_once(0);
}"""


class Interpreter(RunTest):
    def setUp(self):
        super().setUp()
        self.build("libpython.so", INTERPRETER, "-shared", "-fPIC")
        self.build("program", PROGRAM, "./libpython.so", "-pthread")

    def run_in(self, way):
        return self.check("./program", way, env={"TENSAN_OPTIONS": "symbolizer=/bin/true"})

    def test_its_lock_is_released_only_where_that_is_safe(self):
        self.assertEqual(self.run_in("main thread").stdout, "released taken ")
        for way in "worker", "extension", "unlocked writer", "finalised", "locked reader":
            result = self.run_in(way)
            self.assertEqual((result.returncode, result.stdout), (0, ""), way)

    def test_a_library_with_only_some_of_its_functions_is_not_taken_for_it(self):
        for name in ["Py_IsInitialized", "PyGILState_Check", "PyEval_RestoreThread"]:
            self.build("libpython.so", INTERPRETER, "-shared", "-fPIC", f"-D{name}=other")
            result = self.run_in("main thread")
            self.assertEqual((result.returncode, result.stdout), (0, ""), name)
            self.assertNotIn("a.py", result.stderr)
