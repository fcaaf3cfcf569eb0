"""Arrays from a preloaded allocator's own operator new have bounds too."""

from harness import RunTest
from optional import require

PROGRAM = """#include <cstdlib>
#include <new>
#include <vector>
extern "C" double cblas_dasum(int, const double *, int);
int main(int argc, char **argv) {
  const int count = getenv("FIXED") ? 12 : 13;
  if (*argv[1] == 'v') cblas_dasum(count, std::vector<double>(12).data(), 1);
  if (*argv[1] == 'n') cblas_dasum(count, new (std::nothrow) double[12](), 1);
  if (*argv[1] == 'a') {
    double *x = new (std::align_val_t(256)) double[12]();
    if ((size_t)x % 256 != 0) return 1;
    cblas_dasum(count, x, 1);
  }
  if (*argv[1] == 'd') {
    double *x = new double[13]();
    if (count == 13) delete[] x;
    cblas_dasum(count, x, 1);
  }
  static int calls;
  std::set_new_handler([] { ++calls, std::set_new_handler(nullptr), throw std::bad_alloc(); });
  try {
    return argc < 3 ? 0 : operator new(size_t{1} << 62) != nullptr;
  } catch (const std::bad_alloc &) {
    return calls - 1;
  }
}
"""


class OperatorNew(RunTest):
    def test_under_each_allocator(self):
        program = self.build("program", PROGRAM, "-w", "-lblas", language="c++")
        for allocator in "jemalloc", "tcmalloc", "mimalloc":
            for way in "vector", "nothrow", "aligned", "deleted":
                with self.subTest(allocator, way=way):
                    preload = {"LD_PRELOAD": str(require(allocator))}
                    kind = "blas-freed-array" if way == "deleted" else "blas-short-array"
                    self.assertEqual(self.check(program, way, env=preload).kinds, [kind])
                    twin = self.check(program, way, env={**preload, "FIXED": "1"})
                    self.assertEqual((twin.returncode, twin.kinds), (0, []))

    def test_a_lack_of_memory_still_reaches_the_handler(self):
        program = self.build("program", PROGRAM, "-w", "-lblas", language="c++")
        preload = {"LD_PRELOAD": str(require("jemalloc"))}
        result = self.check(program, "-", "exhaust", env=preload)
        self.assertEqual((result.returncode, result.kinds), (0, []))
