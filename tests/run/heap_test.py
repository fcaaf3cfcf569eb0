"""The heap works as it does without the checker, which knows each block's size, origin and fate."""

import sys

from optional import require
from tables import FAKES, FREED_SUM, SIGNS, Case, TableTest, short_sum

PRELUDE = """
// These come from fakes/allocator.c.
extern long own_live_bytes, own_limit_bytes;
void *own_mallocx(size_t), own_expand(void *, size_t);
#define POSIX_MEMALIGN(alignment, bytes) \\
  ({ void *block = NULL; errno = posix_memalign(&block, alignment, bytes) ?: errno; block; })
void *fill(void *block, size_t bytes) {
  TIMES(bytes) ((char *)block)[i] = i % 127 + 1;
  return block;
}
int is_filled(char *block, size_t bytes) {
  TIMES(bytes) if (block[i] != i % 127 + 1) return 0;
  return 1;
}
int resident_pages(char *start, size_t bytes) {
  static unsigned char states[1 << 14];
  const size_t page = getpagesize(), first = ((size_t)start + page - 1) / page;
  const size_t pages = ((size_t)start + bytes) / page - first;
  int count = 0;
  if (mincore((void *)(first * page), pages * page, states) != 0) return 0;
  TIMES(pages) count += states[i] & 1;
  return count;
}
// Beside the multiples of 8, and of the sizes at which allocators change their ways.
const size_t sizes[] = {1, 8, 24, 25, 41, 505, 511, 512, 513, 16383, 16385, 32769, 600009};
#define EACH_SIZE(n) for (size_t k = 0, n; k < sizeof sizes / sizeof *sizes && (n = sizes[k]); ++k)
"""
SIZES = 13

# Each gives n bytes, with this alignment.
ALLOCATIONS = {
    "malloc(n)": 8,
    "calloc(n, 1)": 8,
    "calloc(1, n)": 8,
    "realloc(NULL, n)": 8,
    "realloc(malloc(1), n)": 8,
    "realloc(malloc(2 * n), n)": 8,
    "reallocarray(malloc(1), n, 1)": 8,
    "memalign(256, n)": 256,
    "aligned_alloc(128, n)": 128,
    "POSIX_MEMALIGN(64, n)": 64,
    "valloc(n)": 4096,
}

DEEP = 'dlopen("./%s.so", RTLD_NOW | RTLD_DEEPBIND)'


def keeps_trust(code):
    """After the code, an array that is short by its record is still reported."""
    return Case(f"{code}; SUM(5, DOUBLES(4))", short_sum(5, 32))


def ends_trust(code):
    return Case(f"{code}; SUM(5, DOUBLES(4))", unknown=1)


class HeapTest(TableTest):
    def allocator(self, *flags):
        source = (FAKES / "allocator.c").read_text()
        return self.library("allocator", "", *flags, source=source)

    def verify_heap(self, cases, *flags, prelude="", routines="cblas_dasum", **more):
        self.verify(cases, *flags, routines=routines, prelude=PRELUDE + prelude, **more)


class AnyAllocator(HeapTest):
    def verify_each(self, cases, **options):
        self.verify_heap(cases, **options)
        self.verify_heap(cases, self.allocator("-DSIZES"), **options)

    def test_each_function_gives_what_was_asked_for(self):
        cases = []
        for allocation, alignment in ALLOCATIONS.items():
            stacks = {"": "SUM(6, x)", "allocated here": f"x = {allocation}"}
            cases.append(
                Case(
                    f"char *x; errno = EDOM; EACH_SIZE(n) {{ x = {allocation}; "
                    f"CHECK(x && (size_t)x % {alignment} == 0); SUM(n / 8, x); "
                    "CHECK(malloc_usable_size(x) >= n); SUM(malloc_usable_size(x) / 8, x); "
                    f"free(x); }} CHECK(errno == EDOM); size_t n = 47; x = {allocation}; SUM(6, x)",
                    short_sum(6, 47),
                    checked=2 * SIZES + 1,
                    stacks=stacks,
                )
            )
        self.verify_each(cases)

    def test_resizing_keeps_the_contents(self):
        code = (
            "EACH_SIZE(from) EACH_SIZE(to) { char *x = realloc(fill(malloc(from), from), to); "
            "CHECK(is_filled(x, from < to ? from : to)); SUM(to / 8, x); "
            "CHECK(malloc_usable_size(x) >= to); free(x); }"
        )
        whole = (
            "EACH_SIZE(n) { char *x = malloc(n); size_t all = malloc_usable_size(x); "
            "CHECK(is_filled(realloc(fill(x, all), 2 * all), all)); }"
        )
        self.verify_each([Case(code, checked=SIZES**2), Case(whole, checked=0)])

    def test_nothing_and_too_much(self):
        failures = "".join(
            f"errno = 0; CHECK(!{allocation} && errno == ENOMEM); "
            for allocation in [*ALLOCATIONS, "calloc(n, 16)", "reallocarray(x, n, 16)"]
        )
        self.verify_each(
            [
                Case(
                    f"size_t n = 1L << 60; void *x = malloc(39); {failures}SUM(5, x)",
                    short_sum(5, 39),
                ),
                Case("SUM(1, malloc(0))", short_sum(1, 0)),
                Case("SUM(1, realloc(NULL, 0))", short_sum(1, 0)),
                Case("SUM(6, calloc(5, 9))", short_sum(6, 45)),
                Case("SUM(6, reallocarray(NULL, 5, 9))", short_sum(6, 45)),
                Case(
                    "free(malloc(8)); free(NULL); CHECK(!realloc(malloc(8), 0)); "
                    "CHECK(malloc_usable_size(NULL) == 0)",
                    checked=0,
                ),
            ]
        )

    def test_a_freed_block_is_known_with_its_history(self):
        def freed(code, where):
            stacks = {"": "SUM(1, x)", "freed here": where, "allocated here": "char *x = malloc(9)"}
            return Case(f"char *x = malloc(9); {code}; SUM(1, x)", FREED_SUM, stacks=stacks)

        self.verify_each(
            [
                freed("free(x); TIMES(30) free(malloc(9))", "free(x)"),
                freed("free(x); realloc(malloc(64), 32); realloc(NULL, 8)", "free(x)"),
                freed("free(x); malloc_usable_size(x)", "free(x)"),
                freed("realloc(x, 100)", "realloc(x, 100)"),
                freed("in_thread(discard, x)", "void *discard(void *block) { free(block); }"),
                Case(
                    "char *x = malloc(64); free(x); SUM(1, x + 8)",
                    f"{FREED_SUM} | it starts at byte 8 of a heap block of 64 bytes",
                ),
            ],
            prelude="void *discard(void *block) { free(block); }",
        )

    def test_a_huge_block_gives_its_pages_back_and_spares_its_neighbours(self):
        code = (
            "mallopt(M_MMAP_MAX, 0); size_t n = 32 * kMiB; "
            "char *before = fill(malloc(5000), 5000), *x = %s, *after = fill(malloc(5000), 5000); "
            "memset(x, 1, 64 * kKiB), memset(x + n - 64 * kKiB, 1, 64 * kKiB); "
            "%s; errno = EDOM; free(x); CHECK(errno == EDOM); "
            "CHECK(is_filled(before, 5000) && is_filled(after, 5000)); SUM(1, x); %s"
        )
        given_back = "CHECK(resident_pages(x, n) == 0)"
        self.verify_each(
            [
                Case(code % ("malloc(n)", "", given_back), FREED_SUM),
                Case(code % ("valloc(n)", "", given_back), FREED_SUM),
                Case(code % ("malloc(n)", "mlock(x + kMiB, 1)", ""), FREED_SUM),
            ]
        )


class Glibc(HeapTest):
    def test_an_address_just_past_a_block_is_that_blocks(self):
        place = "it starts at byte 32 of a heap block of 32 bytes"
        self.verify_heap([Case("SUM(1, DOUBLES(4) + 4)", short_sum(1, 0, place))])

    def test_memory_that_was_given_back_is_forgotten(self):
        self.library("late", SIGNS + "cblas_dasum")
        ways = [
            "free(x)",
            "FROM(late, puts); free(x); free(malloc(kMiB))",
            "malloc_usable_size(x); free(x)",
            "CHECK(realloc(x, 900 * kMiB) != x)",
            "FROM(late, puts); CHECK(!realloc(x, 0))",
        ]
        cases = [
            Case(
                "mallopt(M_MMAP_THRESHOLD, 64 * kKiB); char *x = malloc(9 * kMiB); "
                f"{way}; map_at(x + 8 * kMiB, 8); FROM(late, cblas_dasum)(1, x + 8 * kMiB, 1)",
                unknown=1,
            )
            for way in ways
        ]
        self.verify_heap(cases, routines="")

    def test_a_stack_is_whole_once_blas_is_loaded(self):
        source = """#include <stdlib.h>
double cblas_dasum(int, double *, int);
double *inner(void) { return calloc(4, 8); }
double *middle(void) { return inner(); }
int main(void) { return cblas_dasum(5, middle(), 1); }"""
        blas = self.library("blas", SIGNS + "cblas_dasum")
        program = self.build("program", source, blas, *self.common_flags())
        result = self.check(program, env={"TENSAN_OPTIONS": "stack_trace_depth=3"})
        allocated = result.findings[0]["stacks"][1]
        functions = [frame["function"] for frame in allocated["frames"]]
        self.assertEqual(functions, ["inner", "middle", "main"])

    def test_beside_code_that_can_resize_blocks_only_an_overrun_of_the_chunk_counts(self):
        looker = "void *dlsym(); void *next_free() { return dlsym((void *)-1, \"free\"); }"
        self.library("looker", source=looker)
        self.library("harmless", source="int puts(); void own_free() { puts(0); }")
        self.library("user", "", "./harmless.so", source="void own_free(), *f = own_free;")
        around = "FIND(RTLD_DEFAULT, __libc_free)"
        place = "it starts at byte 400 of a heap block of 800 bytes"
        self.verify_heap(
            [
                keeps_trust("FIND(RTLD_DEFAULT, free), FIND(RTLD_NEXT, realloc)"),
                keeps_trust("FIND(dlopen(NULL, RTLD_NOW), free), FIND(RTLD_DEFAULT, freeaddrinfo)"),
                keeps_trust("FROM(harmless, own_free), OPEN(user), OPEN(looker)"),
                keeps_trust(DEEP % "harmless"),
                ends_trust(around),
                keeps_trust('FIND(dlopen("libc.so.6", RTLD_NOW), free)'),
                keeps_trust("FROM(looker, next_free)()"),
                ends_trust(DEEP % "looker"),
                Case(f"{around}; SUM(8, DOUBLES(4))", short_sum(8, 32)),
                Case(f"{around}; SUM(53, DOUBLES(100) + 50)", unknown=1),
                Case(f"{around}; SUM(54, DOUBLES(100) + 50)", short_sum(54, 400, place)),
                Case(f"{around}; double *x = DOUBLES(4); free(x); SUM(4, x)", FREED_SUM),
            ]
        )

    def test_reallocarray_reaches_the_programs_own_realloc(self):
        prelude = """void *__libc_realloc(void *, size_t); size_t asked;
void *realloc(void *block, size_t bytes) { return __libc_realloc(block, asked = bytes); }"""
        case = Case("reallocarray(NULL, 3, 5); CHECK(asked == 15)", checked=0)
        self.verify_heap([case], prelude=prelude)


class FakeAllocator(HeapTest):
    def test_which_growth_leaves_the_old_block_in_quarantine(self):
        small, large = 32 << 10, 8 << 20
        cases = [
            Case(
                f"char *x = malloc({old}); malloc(1); realloc(x, {new}); SUM(1, x)",
                *[FREED_SUM] * is_kept,
                unknown=int(not is_kept),
            )
            for old, new, is_kept in [
                (64, 63, False),
                (64, 64, False),
                (64, 65, True),
                (small, small + 1, True),
                (small + 1, small + 2, False),
                (2 * small, 2 * small + small // 8 - 1, False),
                (2 * small, 2 * small + small // 8, True),
                (large, 2 * large, True),
                (large + 1, 2 * large, False),
            ]
        ]
        self.verify_heap(cases, self.allocator("-DSIZES"))

    def test_memory_goes_back_to_the_allocator(self):
        churn = (
            "long start = own_live_bytes; TIMES(2000) free(malloc(40000)); "
            "CHECK(own_live_bytes - start < %s)"
        )
        ending = """pthread_key_t key;
enum { kCanaryBytes = 48 };
void at_end(void *block) {
  static int rounds;
  long before = own_live_bytes;
  SUM(1, block), free(block);
  if (++rounds < 4) pthread_setspecific(key, malloc(8));
  else CHECK(own_live_bytes == before - 8 - kCanaryBytes), SUM(1, block);
}
void *ends(void *block) { pthread_key_create(&key, at_end), pthread_setspecific(key, block); }
"""
        allocator = self.allocator("-DSIZES")
        self.verify_heap([Case(churn % "40000", checked=0)], allocator, routines="")
        twice = "use-after-free: a heap block of 8 bytes is freed or resized, but it was freed "
        twice, complaint = twice + "before", "freed twice\n"
        # The allocation that fails empties the quarantine.
        limit = "malloc(1L << 40); own_limit_bytes = own_live_bytes + 1000"
        cases = [
            Case(churn % "8 * kMiB", checked=0),
            Case("in_thread(ends, malloc(8))", checked=5, unknown=1),
            Case(f"{limit}; TIMES(3) {{ void *x = malloc(900); CHECK(x); free(x); }}", checked=0),
            Case(
                f"{limit}; char *x = fill(malloc(600), 600); CHECK(realloc(x, 800) == x); "
                "CHECK(is_filled(x, 600)); own_limit_bytes += kMiB; SUM(101, x)",
                short_sum(101, 800),
            ),
            *(
                Case(f"void *x = malloc(8); free(x); {use}", twice, checked=0, output=complaint)
                for use in ("free(x)", "realloc(x, 99)")
            ),
            Case(
                "long start = own_live_bytes; free(own_mallocx(8)); CHECK(own_live_bytes == start)",
                checked=0,
            ),
        ]
        self.verify_heap(cases, allocator, prelude=ending)

    def test_its_own_interface_puts_the_records_in_doubt(self):
        shrunk = "double *x = DOUBLES(100); own_expand(x, 8); long start = own_live_bytes"
        self.verify_heap(
            [
                keeps_trust("own_mallocx(8), FIND(RTLD_DEFAULT, own_mallocx)"),
                keeps_trust("FIND(RTLD_DEFAULT, own_version), FIND(RTLD_DEFAULT, other_free)"),
                keeps_trust("FIND(RTLD_DEFAULT, free)"),
                ends_trust("FIND(RTLD_DEFAULT, own_expand)"),
                ends_trust("FROM(allocator, free)"),
                ends_trust("own_expand(malloc(8), 16)"),
                Case("FROM(allocator, free); SUM(4, DOUBLES(4))"),
                Case("FROM(allocator, free); void *x = malloc(8); free(x); SUM(1, x)", FREED_SUM),
                Case(f"{shrunk}; free(x); CHECK(own_live_bytes < start); SUM(1, x)", unknown=1),
                Case(f"{shrunk}; malloc(1); realloc(x, 900); SUM(1, x)", unknown=1),
                Case("SUM(1, DOUBLES(4) + 4)", unknown=1),
            ],
            self.allocator("-DSIZES"),
        )

    def test_without_malloc_usable_size(self):
        freed = "double *x = DOUBLES(4); free(x); SUM(4, x)"
        self.verify_heap(
            [
                keeps_trust("CHECK(is_filled(realloc(fill(malloc(99), 99), 200), 99))"),
                Case(freed, FREED_SUM),
                Case(f"FROM(allocator, free); {freed}", unknown=1),
                # It may have shrunk unseen, and the rest may be another block by now.
                Case(
                    "char *x = malloc(32 * kMiB); own_expand(x, 8); fill(x + kMiB, 9); free(x); "
                    "CHECK(is_filled(x + kMiB, 9))",
                    checked=0,
                ),
            ],
            self.allocator(),
        )


class Operators(HeapTest):
    """C can call operator new and delete by their mangled names."""

    def test_every_form(self):
        nothrow, align = "RKSt9nothrow_t", "St11align_val_t"
        new_forms = {"": "", nothrow: ", &tag", align: ", 256L", align + nothrow: ", 256L, &tag"}
        delete_forms = {**new_forms, "m": ", 257L", "m" + align: ", 257L, 256L"}
        prelude, cases = "char tag;\n", []
        for new, delete in ("_Znwm", "_ZdlPv"), ("_Znam", "_ZdaPv"):
            for form, more in new_forms.items():
                prelude += f"void *{new}{form}();\n"
                call = f"{new}{form}(257L{more})"
                code = (
                    f"TIMES(4) CHECK((size_t){call} % {256 if align in form else 8} == 0); "
                    f"CHECK(malloc_usable_size({call}) >= 257); SUM(33, {call})"
                )
                cases.append(Case(code, short_sum(33, 257)))
            for form, more in delete_forms.items():
                prelude += f"void {delete}{form}();\n"
                code = f"void *x = memalign(256, 257); {delete}{form}(x{more}); SUM(1, x)"
                cases.append(Case(code, FREED_SUM))
        self.verify_heap(cases, require("jemalloc"), prelude=prelude)

    def test_only_calls_that_would_reach_the_allocator_are_followed(self):
        allocator = self.allocator("-DSIZES", "-DOPERATORS")
        user = "void *_Znwm(), _ZdlPv(); void *make() { return _Znwm(32L); }\n"
        user += "void discard(void *x) { _ZdlPv(x); }\n"
        own = "char pool[32]; void *%s() { return pool; }\n"
        self.library("lazy", source=user)
        self.library("bound", "", "-Wl,-z,now", source=user)
        self.library("unhooked", "", "-Wl,-z,now", "-nostartfiles", source=user)
        self.library("deep", source=own % "_Znwm" + "void *make() { return _Znwm(32L); }")
        self.library("arrays", source=own % "_Znam" + "void *make() { return _Znam(32L); }")
        self.library("behind", "", "./deep.so", source=user)
        cases = [
            Case("SUM(5, FROM(lazy, make)())", short_sum(5, 32)),
            Case("SUM(5, FROM(bound, make)())", short_sum(5, 32)),
            Case("SUM(5, FROM(deep, make)())", short_sum(5, 32)),
            *(
                Case(f"void *p = {plugin}; CHECK(FIND(p, make)() == FIND(p, pool))", checked=0)
                for plugin in (DEEP % "deep", DEEP % "behind", "OPEN(arrays)")
            ),
            Case(
                "Function discard = FROM(lazy, discard); long start = own_live_bytes; "
                "discard(own_mallocx(8)); CHECK(own_live_bytes == start)",
                checked=0,
            ),
            ends_trust("OPEN(unhooked)"),
        ]
        self.verify_heap(cases, allocator)

        cases = [
            Case("CHECK(FROM(lazy, make)() == pool)", checked=0),
            keeps_trust("OPEN(bound)"),
            ends_trust("_ZdlPv(malloc(8))"),
        ]
        self.verify_heap(cases, allocator, prelude=own % "_Znwm" + "void _ZdlPv();")


class Origins(HeapTest):
    """Code with very many stacks must leave room for the stacks that come after it."""

    FLOOD = """#include <stdlib.h>
void flood(long depth) {
  if (depth == 0) return free(malloc(8));
  flood(depth - 1), flood(depth - 1), flood(depth - 1), flood(depth - 1);
  flood(depth - 1), flood(depth - 1), flood(depth - 1);
}
char *inner(void) { return malloc(8); }
char *a(void) { return inner(); } char *b(void) { return a(); }
char *c(void) { return b(); } char *d(void) { return c(); }
void overrun(void) { d()[8] = 0; }
"""

    def assert_whole(self, result):
        functions = [frame.get("function") for frame in result.findings[0]["stacks"][0]["frames"]]
        self.assertEqual(functions[:6], ["inner", "a", "b", "c", "d", "overrun"])

    def test_after_a_librarys_constructor(self):
        start = "__attribute__((constructor)) void start(void) { flood(7); }"
        library = self.build("flood.so", self.FLOOD + start, "-shared", "-fPIC")
        program = self.build("main", "void overrun(); int main() { overrun(); }", library)
        self.assert_whole(self.check(program))

    def test_after_a_line_of_python(self):
        self.build("flood.so", self.FLOOD, "-shared", "-fPIC")
        code = "import ctypes\nlibrary = ctypes.CDLL('./flood.so')\n"
        code += "library.flood(7)\nlibrary.overrun()"
        self.assert_whole(self.check(sys.executable, "-c", code))
