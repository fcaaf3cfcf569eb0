"""Every way of finding an error ends the process there, unless it is to go on, or is suppressed."""

from tables import TableTest

PRELUDE = """
#include <signal.h>
static char *x;
static sigjmp_buf place;
long damaged[8] = {0, 3};
void jumps() { siglongjmp(place, 1); }
void allocates() { malloc(8), jumps(); }
void prints() { signal(SIGPIPE, SIG_IGN), fputs("b", stderr), jumps(); }
void break_stderr() { int p[2]; pipe(p), close(p[0]), dup2(p[1], 2); }
#define TRY(number, handler) signal(number, handler); if (sigsetjmp(place, 1) == 0)
"""
OVERFLOW, FREED, HANDLER = "heap-overflow", "use-after-free", "unsafe-handler"

# Each has one fault, of this kind, under this --heap.
FAULTS = [
    ("x = malloc(8), x[8] = 0, free(x)", OVERFLOW, "canary"),
    ("x = malloc(8), x[8] = 0, realloc(x, 9)", OVERFLOW, "canary"),
    ("x = malloc(900), x[-1] = 9, free(x)", OVERFLOW, "canary"),
    ("x = malloc(8), x[8] = 0, free(x)", OVERFLOW, "guard"),
    ("x = malloc(8), x[8] = 0, realloc(x, 9)", OVERFLOW, "guard"),
    ("x = malloc(13); TIMES(99) x[i] = 0", OVERFLOW, "guard"),
    ("x = malloc(16); TIMES(getpagesize()) x[-i] = 0", OVERFLOW, "guard"),
    ("free(x = malloc(16)), *x = 0", FREED, "guard"),
    ("free(x = malloc(16)), free(x)", FREED, "guard"),
    ("free(x = malloc(16)), CHECK(realloc(x, 8))", FREED, "guard"),
    ("free(x = unaligned(16)), *x = 0; TIMES(99) free(unaligned(16))", FREED, "canary"),
    ("free(x = malloc(16)), *x = 0, malloc(1L << 50)", FREED, "canary"),
    ("free(x = malloc(900)), *x = 0, malloc(1L << 50)", FREED, "canary"),
    ("free(x = malloc(16)); TRY(SIGSEGV, jumps) **(char **)x = 0", FREED, "canary"),
    ("TRY(SIGABRT, allocates) free(damaged + 2)", HANDLER, "canary"),
    ('break_stderr(); TRY(SIGPIPE, prints) fputs("a", stderr)', HANDLER, "canary"),
]


class Halting(TableTest):
    def outcome(self, number, heap, settings):
        env = {"TENSAN_OPTIONS": f"symbolizer=none:{settings}"}
        result = self.check("./table", str(number), flags=[f"--heap={heap}"], env=env)
        return result.kinds, result.stdout, result.returncode

    def test_each_fault(self):
        codes = [f'{code}; write(1, "on", 2)' for code, *_ in FAULTS]
        self.build_table(codes, routines="cblas_dasum", prelude=PRELUDE)
        for number, (code, kind, heap) in enumerate(FAULTS):
            (self.folder / "known").write_text(f"{kind}:*")
            with self.subTest(code, heap=heap):
                self.assertEqual(self.outcome(number, heap, ""), ([kind], "", 66))
                self.assertEqual(self.outcome(number, heap, "halt_on_error=0"), ([kind], "on", 66))
                self.assertEqual(self.outcome(number, heap, "suppressions=known"), ([], "on", 0))
