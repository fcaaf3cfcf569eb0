"""The checker makes no call into a library before the program calls that library."""

from harness import RunTest

# Its first call fixes the width of its integers.
LIBRARY = """#include <stdio.h>
static int is_wide, is_fixed;
int choose_wide(void) { return is_wide |= !is_fixed; }
static long read_integer(const void *address) {
  is_fixed = 1;
  return is_wide ? *(const long *)address : *(const int *)address;
}
void ilaver_(void *major) {
  is_fixed = 1;
  is_wide ? *(long *)major = 3 : (*(int *)major = 3);
}
int openblas_get_parallel(void) { return is_fixed = 1, 0; }
int idamax_(void *n) { return read_integer(n) > 0; }
void dgemm_(void) {}
void zgemm_(void) {}
void zdotu_(void) { is_fixed = 1; }
void exec_blas(void) {}
void dswap_(void *n, void *x, void *incx) { printf("%ld", read_integer(n)); }
void set_up(void) { dgemm_(); }
"""

HOST = """#include <dlfcn.h>
#include <stdlib.h>
int main(int argc, char **argv) {
  void *library = dlopen("./liblate.so", RTLD_NOW | RTLD_GLOBAL);
  %s;
  if (!((int (*)(void))dlsym(library, "choose_wide"))()) return 1;
  long n = atol(argv[1]), step = 1;
  ((void (*)())dlsym(library, "dswap_"))(&n, calloc(4, 8), &step, calloc(9, 8), &step);
}
"""


class FirstCall(RunTest):
    def test_the_program_can_still_choose_its_integers(self):
        shared = ["-shared", "-fPIC", f"-Wl,-rpath,{self.folder}"]
        self.build("liblate.so", LIBRARY, *shared)
        other = "void dgemm_() {} void zgemm_() {} double cblas_dasum() { return 0; }"
        self.build("libother.so", other, *shared)
        self.build("user.so", "void dswap_(); void use() { dswap_(); }", *shared, "-L.", "-llate")
        for early in [
            'dlsym(library, "dswap_"), dlsym(library, "zdotu_"), dlsym(library, "exec_blas")',
            'dlsym(RTLD_DEFAULT, "dswap_")',
            '((void (*)())dlsym(library, "set_up"))()',
            'dlopen("./libother.so", RTLD_NOW), dlsym(dlopen("./user.so", RTLD_NOW), "use")',
            '((void (*)())dlsym(dlopen("./libother.so", RTLD_NOW), "cblas_dasum"))(0, 0, 1)',
        ]:
            with self.subTest(early):
                host = self.build("host", HOST % early)
                result = self.check(host, "4")
                self.assertEqual((result.returncode, result.stdout), (0, "4"), result.stderr)
                # Only a checker that has learnt the chosen width reads this length whole.
                result = self.check(host, str(2**32 + 1))
                self.assertEqual(result.kinds, ["blas-short-array"])
                self.assertIn("needs 4294967297 doubles", result.findings[0]["message"])
