"""A call that goes through the checker reaches the definition that the loader would have chosen.

A case lists libraries in the order of loading, with + after those that are loaded as global. Then
each user among them calls the routine. One with ? after it looks the routine up as soon as it is
loaded. The same program without the checker says what is right.
"""

import itertools
import pathlib
import random
import subprocess
import tempfile

from harness import RunTest, compiler_for

DEFINER = "double cblas_dasum(int n, const double *x, int step) { return MARK; }"
INDIRECT_DEFINER = """static double sum(void) { return MARK; }
static void *choose(void) { return sum; }
double cblas_dasum(void) __attribute__((ifunc("choose")));"""
FINDER = """#include <dlfcn.h>
typedef double Sum(int, const double *, int);
int look_up(void) {
  Sum *sum = dlsym(RTLD_DEFAULT, "cblas_dasum");
  return sum != 0 ? sum(0, 0, 1) : '-';
}
"""
USER = FINDER + "Sum cblas_dasum; int call(void) { return cblas_dasum(0, 0, 1); }"
# The tail call makes the host seem to be the caller.
TAIL_CALLER = "double cblas_dasum(int, void *, int); double jump() { return cblas_dasum(0, 0, 1); }"
# Its constructor runs with the loader's lock held.
WAITER = """#include <pthread.h>
void *make_calls(void *);
__attribute__((constructor)) static void start(void) {
  pthread_t thread;
  pthread_create(&thread, 0, make_calls, 0), pthread_join(thread, 0);
}"""

# A library's source, and those that it needs.
LIBRARIES = {
    "a": (DEFINER, ""),
    "b": (DEFINER, ""),
    "i": (INDIRECT_DEFINER, ""),
    "r": (DEFINER, ""),  # It is replaced below.
    "w": (DEFINER, "a"),
    "wraps_a": ("", "a"),
    "uses": (USER, ""),
    "uses_a": (USER, "a"),
    "uses_b": (USER, "b"),
    "uses_w": (USER, "w"),
    "uses_path": (USER, "./liba.so"),
    "uses_i": (USER, "i"),
    "uses_ba": (USER, "b a"),
    "uses_deep": (USER, "wraps_a"),
    "uses_wide": (USER, "wraps_a b"),
    "uses_r": (USER, "r"),
    "uses_ra": (USER, "r a"),
    "finds": (FINDER, ""),
    "jumps_a": (TAIL_CALLER, "a"),
    "waiter": (WAITER, ""),
}

HOST = """#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
static int (*calls[8])(void), count;
static double (*jump)(void);
void *make_calls(void *unused) {
  for (int i = 0; i < count; ++i) putchar(calls[i]());
  if (jump != NULL) putchar(jump());
  return count = 0, jump = NULL, NULL;
}
static void play(char *names) {
  for (char *name, path[99]; (name = strsep(&names, " ")) != NULL;) {
    sprintf(path, "./lib%.*s.so", (int)strcspn(name, "+?"), name);
    void *library = dlopen(path, RTLD_NOW | (strchr(name, '+') ? RTLD_GLOBAL : 0));
    if (library == NULL) printf("<%s>", dlerror());
    else if (strchr(name, '?')) putchar(((int (*)(void))dlsym(library, "look_up"))());
    else if (strstr(name, "uses")) calls[count++] = dlsym(library, "call");
    else if (strstr(name, "jumps")) jump = dlsym(library, "jump");
  }
  make_calls(NULL);
}
int main(int argc, char **argv) {
  for (int i = 1, status; i < argc; ++i) {
    printf("%s: ", argv[i]), fflush(stdout);
    if (fork() == 0) return alarm(30), play(argv[i]), 0;
    wait(&status), puts("");
    if (status != 0) return 1;
  }
}"""


def with_dependencies(name):
    needs = LIBRARIES[name][1].replace("./liba.so", "a").split()
    return {name}.union(*map(with_dependencies, needs))


def promotes_late(order):
    """Whether a library that is already loaded becomes global after a user has been bound. The
    checker cannot tell when that happened."""
    return any(
        name.endswith("+")
        and any(earlier.startswith("uses") for earlier in order[:place])
        and any(name[:-1] in with_dependencies(earlier.rstrip("+")) for earlier in order[:place])
        for place, name in enumerate(order)
    )


class Binding(RunTest):
    @classmethod
    def setUpClass(cls):
        cls.libraries = pathlib.Path(cls.enterClassContext(tempfile.TemporaryDirectory()))

        def build(output, source, *flags):
            command = [compiler_for("gcc", flags), "-xc", "-", "-o", output, *flags]
            subprocess.run(command, input=source, text=True, cwd=cls.libraries, check=True)

        linking = ["-L.", "-Wl,--no-as-needed,-rpath,$ORIGIN"]
        for name, (source, needs) in LIBRARIES.items():
            level = "-O2" if source == TAIL_CALLER else "-O0"
            flags = ["-shared", "-fPIC", level, f"-DMARK='{name[0]}'", *linking]
            needed = [each if "/" in each else f"-l{each}" for each in needs.split()]
            build(f"lib{name}.so", source, *flags, "-xnone", *needed)
        # Its users now ask for it by a name that is not its own.
        build("libr.so", DEFINER, "-shared", "-fPIC", "-DMARK='r'", "-Wl,-soname,librenamed.so")
        build("host", HOST, "-rdynamic")

    def assert_same(self, cases, preload=""):
        script = f'cd {self.libraries}; LD_PRELOAD="$LD_PRELOAD {preload}" ./host "$@"'
        command = ["sh", "-c", script, "sh", *cases]
        plain = subprocess.check_output(command, text=True)
        self.assertNotIn("<", plain)
        checked = self.check(*command)
        self.assertEqual(checked.stdout.splitlines(), plain.splitlines())
        self.assertEqual((checked.returncode, checked.kinds), (0, []))

    def test_any_order_of_loading(self):
        users = [name for name in LIBRARIES if name.startswith("uses_")]
        pairs, triples = (
            [
                " ".join(order)
                for order in itertools.permutations(["a", "a+", "b", "b+", "i+", *users], length)
                if set(order) & set(users) and not promotes_late(order)
            ]
            for length in (2, 3)
        )
        self.assert_same(pairs + random.Random(0).sample(triples, 100))

    def test_a_later_library_that_is_global_beats_an_earlier_one_that_is_not(self):
        self.assert_same(["b a+ uses_ba", "a b+ uses_a", "a b+ uses", "i b+ uses_i", "b i+ uses"])

    def test_dlsym_finds_only_what_is_in_scope(self):
        self.assert_same(
            ["finds?", "a finds?", "a+ finds?", "a b+ finds?", "i finds?", "i+ finds?", "uses_i?"]
            + ["b uses_a?", "b uses_r?", "a uses_ra?", "i uses_a?", "uses_wide?"]
        )

    def test_a_tail_call_falls_back_on_the_first_definition(self):
        self.assert_same(["jumps_a", "jumps_a b", "b+ jumps_a"])

    def test_a_library_from_start_up_comes_first(self):
        for library in "b", "i":
            self.assert_same(["uses", "uses_a", "a+ uses_a", "finds?"], f"./lib{library}.so")

    def test_a_clear_case_does_not_need_the_loaders_lock(self):
        cases = ["uses_a", "uses_deep", "a+ uses", "jumps_a", "uses_a b", "uses_ba", "uses_wide"]
        cases += ["uses_w", "w uses_w", "uses_path b"]
        self.assert_same([f"{case} waiter" for case in cases])
        self.assert_same(["a uses_a waiter"], "./libb.so")
