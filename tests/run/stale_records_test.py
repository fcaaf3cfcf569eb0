"""If a block changes without the checker seeing it, no data is lost and no false error appears."""

from harness import RunTest, reference_blas
from optional import require

PRELUDE = """#define _GNU_SOURCE
#include <dlfcn.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
double cblas_dasum(int, const double *, int);
void *__libc_realloc(void *, size_t);
void *rallocx(void *, size_t, int), *mi_realloc(void *, size_t), *tc_realloc(void *, size_t);
size_t xallocx(void *, size_t, size_t, int), sallocx(void *, int), mi_usable_size(void *);

void *plugin;
#define DEEP(name) \\
  ((void *(*)())dlsym(plugin = dlopen("./plugin.so", BINDING | RTLD_DEEPBIND), "own_" #name))
#define FROM_LIBC(name) ((void *(*)())dlsym(dlopen("libc.so.6", RTLD_NOW), #name))

double *ones(double *x, size_t count) {
  for (size_t i = 0; i < count; ++i) x[i] = 1;
  return x;
}
"""

PLUGIN = """#include <malloc.h>
void *own_malloc(size_t size) { return malloc(size); }
void *own_realloc(void *block, size_t size) { return realloc(block, size); }
void own_free(void *block) { free(block); }
size_t own_usable(void *block) { return malloc_usable_size(block); }
"""

# CHANGE lets the program use `to` bytes of x. BLAS reads them, and so does a later realloc.
GROWTH = """
  cblas_dasum(0, 0, 1);
  %s
  const size_t pairs[][2] = {{32, 40}, {400, 408}, {7200, 8000}, {8000, 16000}, {300000, 300800}};
  for (int i = 0; i < 5; ++i) {
    size_t to = pairs[i][1];
    double *x = malloc(pairs[i][0]);
    %s;
    const size_t count = to / 8;
    if (cblas_dasum(count, ones(x, count), 1) != count) return 1;
    x = realloc(x, 4 * to);
    if (cblas_dasum(count, x, 1) != count) return 2;
    free(x);
  }
"""


class StaleRecords(RunTest):
    def setUp(self):
        super().setUp()
        # Without its start-up code, the checker has no chance to redirect the plugin's calls.
        self.build("plugin.so", PLUGIN, "-shared", "-fPIC", "-nostartfiles")

    def run_main(self, body, *libraries, binding="RTLD_NOW"):
        blas = reference_blas()
        flags = ["-w", f"-DBINDING={binding}", f"-Wl,--no-as-needed,-rpath,{blas.parent}"]
        source = f"{PRELUDE}int main(void) {{\n{body}\n}}\n"
        return self.check(self.build("program", source, *flags, *libraries, blas))

    def assert_clean(self, result):
        self.assertEqual((result.returncode, result.kinds), (0, []), result.stderr)

    def assert_short(self, result):
        self.assertEqual((result.returncode, result.kinds), (66, ["blas-short-array"]))

    def test_a_block_may_grow_in_any_way(self):
        load = "DEEP(realloc); FROM_LIBC(puts);"  # Loading allocates, so do that first.
        for change, *allocators in [
            ["x = DEEP(realloc)(x, to)"],
            ["to = (size_t)DEEP(usable)(x)"],
            ["DEEP(free)(x); x = DEEP(malloc)(to)"],
            ["x = FROM_LIBC(realloc)(x, to)"],
            ["x = __libc_realloc(x, to)"],
            ["x = reallocarray(x, to, 1)"],
            ["x = reallocarray(x, to, 1)", "mimalloc"],
            ["x = mi_realloc(x, to)", "mimalloc"],
            ["to = mi_usable_size(x)", "mimalloc"],
            ["x = rallocx(x, to, 0)", "jemalloc"],
            ["to = xallocx(x, to, 0, 0)", "jemalloc"],
            ['to = ((size_t (*)())dlsym(RTLD_DEFAULT, "sallocx"))(x, 0)', "jemalloc"],
            ["x = tc_realloc(x, to)", "tcmalloc"],
        ]:
            with self.subTest(change, allocators=allocators):
                body = GROWTH % (load if "DEEP" in change else "", change)
                self.assert_clean(self.run_main(body, *map(require, allocators)))

    def test_an_ordinary_plugins_blocks_are_followed(self):
        self.build("plugin.so", PLUGIN, "-shared", "-fPIC")
        for binding in ("RTLD_NOW", "RTLD_LAZY"):
            body = "cblas_dasum(6, ones(DEEP(realloc)(malloc(32), 40), 5), 1);"
            self.assert_short(self.run_main(body, binding=binding))

    def test_a_plugin_may_be_bound_late_or_be_gone(self):
        body = """double *x = ones(DEEP(realloc)(malloc(32), 40), 5);
  dlclose(plugin);
  return cblas_dasum(5, x, 1) != 5;"""
        self.assert_clean(self.run_main(body, binding="RTLD_LAZY"))

    def test_freeing_a_block_that_has_shrunk_spares_its_new_neighbours(self):
        body = """cblas_dasum(0, 0, 1);
  mallopt(M_MMAP_MAX, 0);
  void *(*shrink)() = DEEP(realloc), *(*allocate)() = DEEP(malloc);
  void *shrunk = shrink(malloc(40 << 20), 64);
  double *neighbour = ones(allocate(800000), 100000);
  if ((char *)neighbour - (char *)shrunk > 4096) return 1;
  free(shrunk);
  return cblas_dasum(100000, neighbour, 1) != 100000;"""
        self.assert_clean(self.run_main(body))

    def test_old_headers_inside_a_new_block_prove_nothing(self):
        for order in ["0, 1, 2, 3", "3, 2, 1, 0", "0, 2, 1, 3", "1, 3, 0, 2"]:
            body = f"""void *(*discard)() = DEEP(free), *(*allocate)() = DEEP(malloc), *blocks[5];
  cblas_dasum(0, 0, 1);
  for (int i = 0; i < 5; ++i) blocks[i] = malloc(20000);
  for (int i = 0; i < 4; ++i) discard(blocks[(int[]){{{order}}}[i]]);
  double *x = allocate(80000);
  if (x > blocks[0] || x + 10000 < blocks[3]) return 1;
  for (int i = 0; i < 10000; i += 500) cblas_dasum(10000 - i, x + i, 1);"""
            with self.subTest(order):
                self.assert_clean(self.run_main(body))

    def test_an_allocator_that_cannot_tell_sizes_is_not_asked(self):
        allocator = """#include <string.h>
static char heap[1 << 26] __attribute__((aligned(64))), *next = heap;
void *malloc(size_t size) {
  size_t *block = (size_t *)(next + 16);
  next += 16 + (size + 15) / 16 * 16;
  block[-2] = size, block[-1] = 0x21;
  return block;
}
void *calloc(size_t count, size_t size) { return malloc(count * size); }
void *realloc(void *old, size_t size) {
  const size_t had = old ? ((size_t *)old)[-2] : 0;
  return memcpy(malloc(size), old, had < size ? had : size);
}
void free(void *block) {}"""
        library = self.build("libbump.so", allocator, "-shared", "-fPIC")
        self.assert_clean(self.run_main(GROWTH % ("", "x = realloc(x, to)"), library))

    def test_a_short_array_is_still_found_beside_a_plugin(self):
        body = "double *x = malloc(800); DEEP(free)(0); cblas_dasum(104, ones(x, 100), 1);"
        self.assert_short(self.run_main(body))

    def test_another_allocators_blocks_still_have_exact_sizes(self):
        body = "cblas_dasum(901, ones(reallocarray(malloc(80), 900, 8), 900), 1);"
        for allocator in ("jemalloc", "mimalloc", "tcmalloc"):
            with self.subTest(allocator):
                self.assert_short(self.run_main(body, require(allocator)))

    def test_what_cannot_be_proven_is_counted(self):
        body = "cblas_dasum(1000, rallocx(malloc(7200), 8000, 0), 1);"
        result = self.run_main(body, require("jemalloc"))
        self.assertIn("1 array of unknown extent", result.stderr)
