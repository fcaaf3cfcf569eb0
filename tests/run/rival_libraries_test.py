"""If two BLAS libraries have the same names and integer width, each call reaches the right one."""

import subprocess

from harness import RunTest

# dgemm_ and zgemm_ make the checker treat it as a BLAS. cblas_dasum says which library it is.
LIBRARY = """void dgemm_(void) {}
void zgemm_(void) {}
double cblas_dasum(int n, const double *x, int step) { return MARK; }
"""

# The tail call leaves no frame of this module on the stack.
USER = """double cblas_dasum(int, const double *, int);
double sum(int n, const double *x) { return cblas_dasum(n, x, 1); }
"""

HOST = """#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) {
  double (*sums[8])(int, const double *);
  double *x = calloc(4, sizeof *x);
  for (int i = 2; i < argc; ++i) {
    sums[i] = dlsym(dlopen(argv[i], RTLD_LAZY), "sum");
    for (int j = 2; j <= i; ++j) printf("%g", sums[j](i == 3 && j == 3 ? atoi(argv[1]) : 4, x));
  }
}
"""


class RivalLibraries(RunTest):
    def build_host(self, *flags):
        shared = ["-O2", "-shared", "-fPIC", f"-Wl,-rpath,{self.folder}"]
        for mark in "12":
            self.build(f"libblas{mark}.so", LIBRARY, *shared, f"-DMARK={mark}")
            user = self.build(f"user{mark}.so", USER, *shared, "-L.", f"-lblas{mark}", *flags)
            code = subprocess.check_output(["objdump", "-d", user], cwd=self.folder, text=True)
            self.assertRegex(code.partition("<sum>:")[2], r"jmp.*<cblas_dasum")
        return self.build("host", HOST)

    def test_a_tail_call_reaches_its_own_library(self):
        for flags in [(), ("-Wl,-z,now",), ("-fno-plt",)]:
            host = self.build_host(*flags)
            for first, second in ["12", "21"]:
                with self.subTest(flags=flags, first=first):
                    result = self.check(host, "4", f"./user{first}.so", f"./user{second}.so")
                    self.assertEqual((result.returncode, result.kinds), (0, []))
                    self.assertEqual(result.stdout, first + first + second)

    def test_it_is_still_checked(self):
        result = self.check(self.build_host(), "5", "./user1.so", "./user2.so")
        self.assertEqual((result.returncode, result.kinds), (66, ["blas-short-array"]))
        self.assertIn("needs 5 doubles", result.findings[0]["message"])
