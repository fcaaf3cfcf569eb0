"""In a program that has ASan the checker asks it for bounds, and it tells TSan what calls touch."""

from tables import FREED_SUM, Case, TableTest, short_sum

ASAN = """
double all[4];
double *gone(void) { double local[4], *volatile address = local; return address; }
void *sums_local(void *unused) { double local[4]; return SUM(4, local); }
"""

# The other thread goes first, and nothing that TSan can see orders the two.
TSAN = """
int races, is_done;
void __tsan_on_report(void *report) { __atomic_store_n(&races, 1, __ATOMIC_RELAXED); }
double *x;
void *go_first(void *job) {
  ((void (*)(void))job)();
  __atomic_store_n(&is_done, 1, __ATOMIC_RELAXED);
  return NULL;
}
void after(void (*job)(void)) {
  x = DOUBLES(16);
  pthread_t thread;
  pthread_create(&thread, NULL, go_first, job), pthread_detach(thread);
  while (!__atomic_load_n(&is_done, __ATOMIC_RELAXED)) sched_yield();
}
void reads(void) { SUM(4, x); }
void scales_second(void) { TIMES(2) cblas_dscal(4, 2.0, i ? x : DOUBLES(4), 1); }
void finds_two_vectors(void) {
  SCRIPT(.stores = {{10, 2}});
  LAPACKE_dsyevr(kColumns, 'V', 'V', 'U', 4, DOUBLES(16), 4, 0.0, 1.0, 0, 0, 0.0, INT(0),
                 DOUBLES(4), x, 4, NULL);
}
"""


class Sanitizers(TableTest):
    def test_asan(self):
        def block(size):
            return f"it is a heap block of {size} bytes"

        inside = "it starts at byte %d of a heap block of 32 bytes"
        mib = 1 << 20
        cases = [
            Case(
                "double *x = malloc(39); SUM(5, x)",
                short_sum(5, 39, block(39)),
                stacks={"": "SUM(5, x)", "allocated here": "double *x = malloc(39)"},
            ),
            Case(
                "double *x = DOUBLES(4); free(x); SUM(1, x)",
                f"{FREED_SUM} | {block(32)}",
                stacks={
                    "": "SUM(1, x)",
                    "freed here": "free(x)",
                    "allocated here": "double *x = DOUBLES(4)",
                },
            ),
            *(
                Case(f"SUM(4, malloc(32) + {start})", short_sum(4, 32 - start, inside % start))
                for start in (8, 32)
            ),
            *(
                Case(
                    f"TIMES(2) SUM({size // 8}, malloc({size} - i))",
                    short_sum(size // 8, size - 1, block(size - 1)),
                    checked=2,
                )
                for size in (mib, mib + 8, 3 * mib + 800)
            ),
            Case(
                "double local[4]; SUM(5, local)",
                short_sum(5, 32, "it is the stack variable 'local' of 32 bytes"),
                stacks={"": "SUM(5, local)"},
            ),
            Case("SUM(5, all)", short_sum(5, 32, "it is the global variable 'all' of 32 bytes")),
            Case(
                "SUM(4, gone())",
                f"{FREED_SUM} | it is the stack variable 'local' of 32 bytes",
                ASAN_OPTIONS="detect_leaks=0:detect_stack_use_after_return=1",
            ),
            Case(
                "SUM(4, all); SUM(4, DOUBLES(4)); sums_local(NULL); in_thread(sums_local, NULL)",
                checked=4,
            ),
            Case(
                "char *own = map_at(NULL, kMiB), *block = malloc(kMiB); "
                "TIMES(256) SUM(1, own + i / 2 * 4096), SUM(1, block + i / 2 * 4096); "
                "TIMES(256) SUM(1, own + i % 128 * 4096)",
                checked=768,
                unknown=512,
            ),
        ]
        for case in cases:
            case.env.setdefault("ASAN_OPTIONS", "detect_leaks=0")
        self.verify(cases, "-fsanitize=address", routines="cblas_dasum", prelude=ASAN)

    def test_tsan(self):
        cases = [
            Case("after(reads); reads(); CHECK(!races)", checked=2),
            Case("after(reads); x[4] = 1; CHECK(!races); x[3] = 1; CHECK(races)"),
            Case("after(scales_second); reads(); CHECK(races)", checked=3),
            Case("after(finds_two_vectors); x[8] = 1; CHECK(!races); x[7] = 1; CHECK(races)"),
            Case(
                "x = DOUBLES(4); reads(); in_thread(go_first, scales_second); reads(); "
                "CHECK(!races)",
                checked=4,
            ),
            Case("SUM(5, malloc(39))", short_sum(5, 39)),
            Case("x = DOUBLES(4); free(x); SUM(5, x)", unknown=1),
        ]
        for case in cases:
            case.env["TSAN_OPTIONS"] = "exitcode=0:symbolize=0:atexit_sleep_ms=0"
        routines = "cblas_dasum cblas_dscal LAPACKE_dsyevr"
        self.verify(cases, "-fsanitize=thread", routines=routines, prelude=TSAN, compiler="clang")
