"""In every mode, and inside the allocator too, a block has the size and contents that it should.
When it goes, so do its memory and its record."""

import re

from heap_test import DEEP, HeapTest
from tables import FREED_SUM, Case, short_sum

PRELUDE = """
static char *x, *y;
static long before;
int is_closed(char *place) { return access(place, 0) != 0 && errno == EFAULT; }
int is_zero(char *block, size_t bytes) {
  TIMES(bytes) if (block[i]) return 0;
  return 1;
}
// Allocates, resizes and frees at random. The blocks last from one call to the next.
void churn(void) {
  static struct { char *start; size_t bytes; } blocks[16], *old;
  TIMES(100) {
    size_t n = 1 + rand() % (rand() % 2 ? 100 : 1 << rand() % 14), way = rand() % 6;
    old = &blocks[rand() % 16];
    CHECK(is_filled(old->start, old->bytes));
    if (way < 3) free(old->start);
    char *block = way == 0 ? malloc(n) : way == 1 ? calloc(1, n) : way == 2 ? memalign(64, n)
                                                                           : realloc(old->start, n);
    if (way == 1) CHECK(is_zero(block, n));
    if (way == 2) CHECK((size_t)block % 64 == 0);
    if (way > 2) CHECK(is_filled(block, n < old->bytes ? n : old->bytes));
    if (rand() % 2) CHECK(malloc_usable_size(block) >= n);
    old->start = fill(block, n), old->bytes = n;
  }
}
"""
WITH_FAKE = """
extern void (*own_hook)(void);
// No mode handles such an alignment itself.
void inside_allocator(void (*job)(void)) { own_hook = job, memalign(3, 1); }
void frees(void) { free(x), CHECK(own_live_bytes < before - 500); }
void resizes(void) { realloc(x, 900); }
// A failed allocation gives every held block back.
long live_bytes(void) { return malloc(1L << 50), own_live_bytes; }
"""
CANARY, GUARD, OFF = "--heap=canary", "--heap=guard", "--heap=off"
MODES = [CANARY, GUARD, OFF, f"{OFF} --skip blas"]


def overrun(length, size, when):
    return (
        f"heap-overflow: a write went {length} past the end of a heap block of {size} bytes"
        f" | it was noticed later, when a block was {when}"
    )


class FakeAllocator(HeapTest):
    def verify_fake(self, cases, **more):
        self.verify_heap(cases, self.allocator("-DSIZES"), prelude=PRELUDE + WITH_FAKE, **more)

    def test_any_series_of_calls_keeps_sizes_and_contents(self):
        code = "TIMES(10) churn(), inside_allocator(churn)"
        for routines in ("", "cblas_dasum"):
            cases = [Case(code, checked=0, flags=mode) for mode in MODES]
            self.verify_fake(cases, routines=routines)

    def test_a_block_goes_without_a_canary_if_only_it_fits(self):
        code = (
            "own_limit_bytes = live_bytes() + 100; %s; x = malloc(100); "
            "CHECK(malloc_usable_size(x) == 100); free(fill(x, 100)); own_limit_bytes += kMiB"
        )
        self.verify_fake([Case(code % first, checked=0) for first in ("0", "free(malloc(50))")])

    def test_a_block_that_is_given_back_is_forgotten(self):
        def gone(way, *findings, flags=CANARY):
            code = f"x = malloc(640), malloc(1), before = own_live_bytes; {way}; SUM(1, x)"
            return Case(code, *findings, unknown=1, flags=flags)

        self.verify_fake(
            [
                gone("frees()", flags=OFF),
                gone("resizes()", flags=OFF),
                gone("inside_allocator(frees)"),
                gone("inside_allocator(resizes)"),
                gone("free(x); CHECK(live_bytes() < before - 500)"),
                gone("free(fill(x, 656))", overrun("at least 16 bytes", 640, "freed")),
                gone(
                    "CHECK(is_filled(realloc(fill(x, 656), 99), 99))",
                    overrun("at least 16 bytes", 640, "resized"),
                ),
            ]
        )

    def test_a_freed_block_is_not_written_to(self):
        code = "free(x = fill(malloc(64), 64)); CHECK(is_filled(x, 64)); *x = 0"
        self.verify_fake([Case(code, checked=0)])


class Glibc(HeapTest):
    def test_any_series_of_calls_keeps_sizes_and_contents(self):
        for routines in ("", "cblas_dasum"):
            cases = [Case("TIMES(50) churn()", checked=0, flags=mode) for mode in MODES]
            self.verify_heap(cases, prelude=PRELUDE, routines=routines)

    def test_small_blocks_wait_and_then_are_reused_or_given_back(self):
        many = "static char *all[5000]; TIMES(5000) all[i] = malloc(100); TIMES(5000) free(all[i])"
        reuse = (
            "free(x = unaligned({0})); int n = 0; "
            "while ((y = unaligned({0})) != x && n < 999) free(y), ++n"
        )
        used = "mallinfo2().uordblks"
        cases = [
            Case(
                f"before = {used}; {many}; CHECK({used} < before + 50000); SUM(1, all[4999])",
                FREED_SUM,
            ),
            Case(f"before = {used}; {many}; malloc(1L << 50); SUM(1, all[4999])", unknown=1),
            *(
                Case(
                    f"{reuse.format(size)}; CHECK(n == 32); SUM({size // 8 + 1}, x)",
                    short_sum(size // 8 + 1, size),
                )
                for size in (8, 511)
            ),
            Case(
                f"{reuse.format(99)}; x[99] = 0; free(x)", overrun("1 byte", 99, "freed"), checked=0
            ),
            Case(
                "TIMES(200) free(memalign(64, 100)), free(malloc(100)); TIMES(50) "
                "CHECK((size_t)memalign(64, 100) % 64 + (size_t)memalign(128, 100) % 128 == 0)",
                checked=0,
            ),
            Case(
                "x = malloc(511); SUM(malloc_usable_size(x) / 8, x); free(x); SUM(1, x)",
                checked=2,
                unknown=1,
                flags=OFF,
            ),
        ]
        self.verify_heap(cases, prelude=PRELUDE)

    def test_a_write_after_free_is_noticed_wherever_glibc_would_have_written(self):
        def written(size, then="", is_found=True, allocate="malloc(%d)"):
            finding = f"a write went to the start of a freed heap block of {size} bytes"
            code = f"mallopt(M_MMAP_MAX, 0); free(x = {allocate % size}); x[15] = 0; {then}"
            return Case(code, *[f"use-after-free: {finding}"] * is_found, checked=0)

        leaves_unchecked = 'malloc(1L << 50), execlp("true", "true", NULL)'
        cases = [
            *(written(size) for size in (16, 512, (128 << 10) - 1)),
            written(128 << 10, is_found=False),
            written(600, is_found=False, allocate="valloc(%d)"),
            *(written(size, leaves_unchecked) for size in (16, 512)),
        ]
        self.verify_heap(cases, prelude=PRELUDE)

    def test_an_alignment_that_is_not_valid_is_left_to_the_allocator(self):
        code = (
            "TIMES(99) free(malloc(8)); x = y = (char *)8; "
            "TIMES(8) CHECK(posix_memalign((void **)&x, i, 8) == EINVAL); "
            "CHECK(posix_memalign((void **)&x, 24, 8) == EINVAL && x == y); "
            "CHECK(posix_memalign((void **)&x, 8, 16) == 0 && is_closed(x + 16) == %d); "
            "CHECK((size_t)memalign(48, 8) %% 64 == 0)"
        )
        cases = [Case(code % (mode == GUARD), checked=0, flags=mode) for mode in (CANARY, GUARD)]
        self.verify_heap(cases, prelude=PRELUDE)

    def test_a_plugin_that_is_bound_straight_to_glibc_is_followed(self):
        takers = {
            "free": "free(x)",
            "__libc_free": "__libc_free(x)",
            "realloc": "realloc(x, 99)",
            "__libc_realloc": "__libc_realloc(x, 99)",
        }
        makers = {
            "malloc": "malloc(39)",
            "calloc": "calloc(3, 13)",
            "aligned_alloc": "aligned_alloc(64, 39)",
            "posix_memalign": "(posix_memalign(&x, 64, 39), x)",
        }
        source = "#include <malloc.h>\n#include <stdlib.h>\n"
        for name, call in takers.items():
            source += f"void own_{name}(void *x) {{ {call}; }}\n"
        for name, call in makers.items():
            source += f"void *own_{name}(void *x) {{ return {call}; }}\n"
        source += "long own_usable(void *x) { return malloc_usable_size(x); }"
        self.library("plugin", source=source)
        cases = []
        for plugin in DEEP % "plugin", (DEEP % "plugin").replace("NOW", "LAZY"):
            is_bound = "NOW" in plugin
            cases.append(Case(f"CHECK(FIND({plugin}, own_usable)(malloc(9)) == 9)", checked=0))
            for name in takers:
                code = f"FIND({plugin}, own_{name})(x = malloc(8)); SUM(1, x)"
                cases.append(Case(code, FREED_SUM))
            for name in makers:
                code = f"SUM(5, FIND({plugin}, own_{name})())"
                cases.append(Case(code, *[short_sum(5, 39)] * is_bound, unknown=int(not is_bound)))
        self.verify_heap(cases, prelude=PRELUDE)


class Guards(HeapTest):
    def verify_guards(self, cases):
        self.verify_heap(cases, prelude=PRELUDE, options=[GUARD])

    def test_a_large_block_that_barely_changes_loses_its_guard_until_it_grows_more(self):
        small, large = 256 << 10, 1 << 20
        cases = [
            Case(
                f"x = realloc(fill(malloc({old}), {old}), {new}); "
                f"CHECK(is_filled(x, {min(old, new)}) && is_closed(x + {new}) == {is_guarded}); "
                f"SUM({new // 8}, x); CHECK(is_closed(realloc(x, 2 * {new}) + 2 * {new}))",
            )
            for old, new, is_guarded in [
                (small, small + 16, 1),
                (small + 1, small + 16, 0),
                (large, large + large // 16, 1),
                (large + 1, large + large // 16, 0),
                (large + large // 16, large, 1),
                (large + 16, large, 0),
            ]
        ]
        too_much = "x = fill(malloc(64), 64); CHECK(!realloc(x, 1L << 50) && is_filled(x, 64))"
        self.verify_guards([*cases, Case(too_much, checked=0)])

    def test_a_program_may_lock_its_memory(self):
        code = "TIMES(2) mlockall(MCL_ONFAULT | MCL_CURRENT | %s), churn(), churn()"
        self.verify_guards([Case(code % when, checked=0) for when in ("0", "MCL_FUTURE")])

    def test_a_guarded_block_bounds_an_array(self):
        place = "it starts at byte 32 of a heap block of 32 bytes"
        history = {"": "SUM(1, x)", "freed here": "free(x)", "allocated here": "x = malloc(8)"}
        self.verify_guards(
            [
                Case("SUM(4, DOUBLES(4)); SUM(5, malloc(39))", short_sum(5, 39), checked=2),
                Case("SUM(1, DOUBLES(4) + 4)", short_sum(1, 0, place)),
                Case("SUM(1, DOUBLES(4) + 5), SUM(1, DOUBLES(4) - 1)", checked=2, unknown=2),
                Case("x = malloc(8); free(x); SUM(1, x)", FREED_SUM, stacks=history),
                Case("CHECK(is_closed(malloc(0)) && (size_t)malloc(1) % 16 == 0)", checked=0),
            ]
        )

    def test_only_a_read_by_blas_may_pass_a_live_block(self):
        def during_call(access, *findings, before="0"):
            call = f"SCRIPT(.then = {access}); SUM(1, DOUBLES(1))"
            return Case(f"x = malloc(64), {before}; {call}; free(y)", *findings)

        place = "at byte 64, just past the end of a%s heap block of 64 bytes"
        cases = [
            during_call("reads"),
            during_call("writes", f"heap-overflow: a write {place % ''}"),
            during_call("reads", f"use-after-free: a read {place % ' freed'}", before="free(x)"),
            during_call("both", overrun("1 byte", 64, "freed"), before="y = x"),
        ]
        prelude = """static volatile char *x, *y;
void reads(void) { errno = EDOM, x[64], CHECK(errno == EDOM); }
void writes(void) { x[64] = 0; }
void both(void) { reads(), writes(); }"""
        self.verify(cases, options=[GUARD], routines="cblas_dasum", prelude=prelude)

    def test_the_closing_line_counts_each_block_once(self):
        codes = [
            "0",
            "TIMES(3) free(malloc(8))",
            "x = malloc(kMiB); TIMES(3) x = realloc(x, kMiB + i)",
            "TIMES(1000) malloc(256); TIMES(5) malloc(240); TIMES(20) malloc(256)",
            "TIMES(1000) malloc(256)",
        ]
        self.build_table(codes, prelude="char *x;")

        def more_than(base, number, megabytes=1):
            """How many more blocks were guarded, and not guarded, than in the base case."""
            env = {"TENSAN_OPTIONS": f"guard_memory_mb={megabytes}"}
            runs = [self.check("./table", str(n), flags=[GUARD], env=env) for n in (base, number)]
            counts = [re.search(r"(\d+) heap .* (\d+) not", run.stderr).groups() for run in runs]
            return [int(after) - int(before) for before, after in zip(*counts)]

        self.assertEqual(more_than(0, 1), [3, 0])
        self.assertEqual(more_than(0, 1, megabytes=0), [0, 3])
        self.assertEqual(more_than(0, 2), [1, 3])
        self.assertEqual(more_than(4, 3), [1 + 16, 4 + 4])
