"""What the checker makes of a call that is repeated, doubtful, refused or multithreaded."""

from tables import FREED_SUM, SIGNS, Case, TableTest, short, short_sum

ROUTINES = """cblas_dasum cblas_dzasum cblas_ddot cblas_dcopy cblas_dgemm dgecon_ dgeqrf_ dgetrs_
dlange_ dorm2r_ dposvx_ dsyev_ dsyevd_ dsyevr_ LAPACKE_dsyevd_work LAPACKE_dsyevr"""

CALLS = """
#define GECON(work, iwork) \\
  dgecon_("1", INT(4), DOUBLES(16), INT(4), REAL(1), REAL(0), work, iwork, INT(0))
#define SYEV(a, w, work, lwork) dsyev_("N", "U", INT(2), a, INT(2), w, work, INT(lwork), INT(0))
#define SYEVD(work, lwork, liwork) dsyevd_("V", "U", INT(2), DOUBLES(4), INT(2), DOUBLES(2), \\
  work, INT(lwork), INTS(13), INT(liwork), INT(0))
#define SYEVR(z, lwork) dsyevr_("V", "V", "U", INT(4), DOUBLES(16), INT(4), REAL(0), REAL(1), \\
  INT(0), INT(0), REAL(0), INT(0), DOUBLES(4), z, INT(4), NULL, DOUBLES(104), INT(lwork), \\
  INTS(40), INT(40), INT(0))
#define C_SYEVR(z) LAPACKE_dsyevr(kColumns, 'V', 'V', 'U', 4, DOUBLES(16), 4, 0.0, 1.0, 0, 0, \\
  0.0, INT(0), DOUBLES(4), z, 4, NULL)
#define CRASH() (*(volatile int *)8)
void crash(void) { CRASH(); }
"""

STAYED = "this call stayed inside, but other data, sizes or libraries may not"
WENT_PAST = "confirmed: given a longer copy of the array, the library used the extra part"
MADE = "its extent depends on a result, so the call has already been made"
CRASHED = "crash: SIGSEGV in thread N 'table': read of address N (a null pointer)"
NAN = "warning blas-non-finite: dsyev argument 4 (a) has NaN or an infinity at row 0, column 0"


def too_small(argument, least, value):
    return f"blas-bad-argument: {argument} must be at least {least}, got {value}"


class Calls(TableTest):
    def verify_calls(self, *cases, **options):
        self.verify(cases, routines=ROUTINES, prelude=CALLS, **options)

    def test_a_repeated_call_is_counted_like_the_first(self):
        self.verify_calls(
            Case("void *x = UNKNOWN_DOUBLES(4); TIMES(3) SUM(4, x)", checked=3, unknown=3),
            Case(
                "void *x = UNKNOWN_DOUBLES(4); TIMES(3) cblas_ddot(4, x, 1, x, 1)",
                checked=3,
                unknown=6,
            ),
            Case("double x[4]; static double y[4]; TIMES(3) cblas_ddot(4, x, 1, y, 1)", checked=3),
            Case("double *x = DOUBLES(99); TIMES(500000) SUM(i % 99, x + i % 2)", checked=500000),
            Case("double x[1]; TIMES(3) SUM(0, x)", checked=3),
            Case(
                "void *berr = UNKNOWN_DOUBLES(1); "
                'TIMES(3) dposvx_("N", "U", INT(1), INT(1), DOUBLES(1), INT(1), '
                'DOUBLES(1), INT(1), (char[]){"N"}, NULL, DOUBLES(1), INT(1), DOUBLES(1), INT(1), '
                "REAL(0), DOUBLES(1), berr, DOUBLES(3), INTS(1), INT(0))",
                checked=3,
                unknown=3,
            ),
        )

    def test_a_call_that_passed_does_not_excuse_the_next(self):
        pivot = "dgetrs argument 6 (ipiv) has 2 as element 0; each must be from 1 to 1"
        overlap = "cblas_dcopy argument 4 (y) is written, and shares memory with argument 2 (x)"
        null = "cblas_dasum argument 2 (x) is a null pointer, and needs 4 doubles"
        cases = [
            ("SUM(4 + i, x)", short_sum(5, 32)),
            ("SUM(4 + (i << 16), x)", short_sum(65540, 32)),
            ("SUM(65540, i ? x : DOUBLES(65540))", short_sum(65540, 32)),
            ("SUM(1, malloc(8 - i))", short_sum(1, 7)),
            ("SUM(100, malloc(800 - i))", short_sum(100, 799)),
            ("SUM(4, i ? NULL : x)", f"blas-bad-argument: {null}"),
            ("SUM(4, x), i ? 0 : free(x)", FREED_SUM),
            (
                "(i ? cblas_dzasum : cblas_dasum)(4, x, 1)",
                short("cblas_dzasum argument 2 (x)", 4, 32, unit="complex doubles", size=16),
            ),
            (
                "cblas_dcopy(2, x, 1, x + 2 - i, 1)",
                f"blas-overlap: {overlap}, first at its element 0",
            ),
            (
                'dgetrs_("N", INT(1), INT(1), x, INT(1), memcpy(x + 1, INT(1 + i), 4), x + 2, '
                "INT(1), INT(0))",
                f"blas-bad-argument: {pivot}",
            ),
            ("x[0] = i ? NAN : 0, SYEV(x, DOUBLES(2), DOUBLES(5), 5)", NAN),
            (
                "SCRIPT(.stores = {{12, 1 + i}}), SYEVR(x, 104)",
                short("dsyevr argument 14 (z)", 8, 32, MADE),
            ),
        ]
        self.verify_calls(
            *(
                Case(f"double *x = DOUBLES(4); TIMES(2) {code}", finding, checked=2)
                for code, finding in cases
            )
        )

    def test_an_extent_that_depends_on_a_result_is_checked_if_the_call_succeeds(self):
        self.verify_calls(
            Case("SCRIPT(.stores = {{12, 2}}); SYEVR(DOUBLES(8), 104)"),
            Case("SCRIPT(.stores = {{12, 2}, {21, 1}}); SYEVR(DOUBLES(4), 104)"),
            Case("SCRIPT(.stores = {{12, 2}}); SYEVR(DOUBLES(4), -1)"),
            Case("SCRIPT(.stores = {{10, 2}}, .result = 1); CHECK(C_SYEVR(DOUBLES(4)) == 1)"),
            Case(
                "SCRIPT(.stores = {{10, 2}}); C_SYEVR(DOUBLES(7))",
                short("LAPACKE_dsyevr argument 15 (z)", 8, 56, MADE),
            ),
        )

    def test_a_doubtful_array_is_judged_by_what_the_library_touches(self):
        work, iwork = "dgecon argument 7 (work)", "dgecon argument 8 (iwork)"
        orm2r = (
            'dorm2r_("L", "N", INT(2), INT(2), INT(1), DOUBLES(2), INT(2), DOUBLES(1), DOUBLES(3), '
            "INT(2), DOUBLES(2), INT(0))"
        )
        shared = "double *x = DOUBLES(18); GECON(x, x + 15)"
        self.verify_calls(
            Case(
                "SCRIPT(.touch = {7, 11}); int *x = INTS(12); GECON(x, INTS(4)); CHECK(x[11])",
                "warning " + short(work, 16, 48, STAYED),
                stacks={"": "GECON(x, INTS(4))", "allocated here": "int *x = INTS(12)"},
            ),
            Case(
                "SCRIPT(.touch = {7, 12}); GECON(INTS(12), INTS(4))", short(work, 16, 48, WENT_PAST)
            ),
            Case(
                "SCRIPT(.touch = {8, 3}); GECON(DOUBLES(6), INTS(3))",
                "warning " + short(work, 16, 48, STAYED),
                short(iwork, 4, 12, WENT_PAST, unit="integers", size=4),
            ),
            Case("SCRIPT(.touch = {9, 5}); " + orm2r),
            Case(
                "SCRIPT(.touch = {9, 6}); " + orm2r,
                short("dorm2r argument 9 (c)", 4, 24, WENT_PAST),
            ),
            Case("SCRIPT(.touch = {7, 29}); " + shared),
            Case(
                "SCRIPT(.touch = {7, 30}); " + shared,
                f"blas-overlap: {work} is written, and shares memory with argument 8 (iwork), "
                f"first at its element 15 | {WENT_PAST}",
                stacks={"": "GECON(x, x + 15)"},
            ),
            # Beside another finding, only a proven overrun is reported.
            Case("double *a = DOUBLES(4); *a = NAN; SYEV(a, DOUBLES(2), DOUBLES(5), 6)", NAN),
            Case(
                "SCRIPT(.touch = {7, 10}); double *a = DOUBLES(4); *a = NAN; "
                "SYEV(a, DOUBLES(2), DOUBLES(5), 6)",
                NAN,
                short("dsyev argument 7 (work)", 6, 40, WENT_PAST),
            ),
            Case(
                "SYEV(DOUBLES(4), DOUBLES(1), DOUBLES(5), 6)", short("dsyev argument 6 (w)", 2, 8)
            ),
            # There is no room for the longer copy.
            Case(
                "setrlimit(RLIMIT_AS, &(struct rlimit){4L << 30, 4L << 30}); "
                "void *a = UNKNOWN_DOUBLES(1); "
                'dlange_("I", INT(1 << 30), INT(1), a, INT(1 << 30), DOUBLES(1))',
                "warning " + short("dlange argument 6 (work)", 1 << 30, 8, STAYED),
                checked=0,
                unchecked="1 (dlange)",
                unknown=1,
            ),
        )

    def test_info_says_which_illegal_argument_to_blame(self):
        lwork = too_small("dsyevd argument 8 (lwork)", 21, 20)
        liwork = too_small("dsyevd argument 10 (liwork)", 13, 12)
        lapacke = (
            "LAPACKE_dsyevd_work(kColumns, 'V', 'U', 2, DOUBLES(4), 2, DOUBLES(2), DOUBLES(21), "
            "20, INTS(13), 12)"
        )
        self.verify_calls(
            *(
                Case(f"SCRIPT(.stores = {{{{11, {info}}}}}); SYEVD(DOUBLES(21), 20, 12)", *found)
                for info, *found in [
                    (-8, lwork),
                    (-10, liwork),
                    (-1, lwork),
                    (-9, lwork),
                    (-99, lwork),
                    (0,),
                    (1,),
                ]
            ),
            *(
                Case(
                    f"SCRIPT(.result = {info}); {lapacke}",
                    too_small(f"LAPACKE_dsyevd_work argument {argument}", *values),
                )
                for info, argument, *values in [
                    (-11, "11 (liwork)", 13, 12),
                    (-12, "9 (lwork)", 21, 20),
                    (-1, "9 (lwork)", 21, 20),
                ]
            ),
            Case("SCRIPT(.stores = {{11, -10}}); SYEVD(DOUBLES(21), 30, 12)", liwork),
            Case("SCRIPT(.stores = {{11, -10}}); SYEVD(DOUBLES(21), 21, 13)"),
        )

    def test_a_crash_names_the_call_only_while_it_lasts(self):
        inside = Case(
            "SCRIPT(.then = crash); cblas_ddot(2, DOUBLES(2), 1, DOUBLES(4), 3)",
            f"{CRASHED} | in a call of ddot with n=2 incx=1 incy=3 x=N y=N",
        )
        self.verify_calls(
            inside,
            Case("SUM(1, DOUBLES(1)); CRASH()", CRASHED),
            Case(
                "SCRIPT(.stores = {{9, -8}}); SYEV(DOUBLES(4), DOUBLES(2), DOUBLES(5), 4); CRASH()",
                too_small("dsyev argument 8 (lwork)", 5, 4),
                CRASHED,
            ),
        )
        self.verify_calls(inside, Case("SUM(5, DOUBLES(4))"), options=["--skip", "blas"])

    def test_a_report_does_not_disturb_the_thread(self):
        warn = "double *a = DOUBLES(4); *a = NAN; SYEV(a, DOUBLES(2), DOUBLES(5), 5)"
        restored = "pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &old); CHECK(old == {})"
        self.verify_calls(
            Case(f"errno = EDOM; {warn}; CHECK(errno == EDOM)", NAN),
            Case(f'dlopen("absent", RTLD_NOW); {warn}; CHECK(strstr(dlerror(), "absent"))', NAN),
            *(
                Case(
                    f"int old; pthread_setcancelstate({state}, &old); "
                    f"pthread_cancel(pthread_self()); {warn}; {restored.format(state)}; "
                    'puts("went on")',
                    NAN,
                    output="went on\n",
                )
                for state in ("PTHREAD_CANCEL_ENABLE", "PTHREAD_CANCEL_DISABLE")
            ),
        )


class ErrorHandlers(TableTest):
    """A routine without `info` refuses a call through XERBLA alone."""

    def test_a_scalar_is_left_to_the_library_if_its_refusal_would_be_seen(self):
        gemv = SIGNS + "dgemv_ cblas_dgemv"
        handler = 'int puts(); void %s() { puts("handled"); }\n'
        self.library("plain", gemv + " dlaed0_", "-DHANDLER=xerbla_", source=handler % "xerbla_")
        self.library("mute", gemv)
        self.library("layered", gemv, "./plain.so")
        mention = "void {0}(); void never_called() {{ {0}(); }}".format
        for name in "xerbla", "MKL_XERBLA":
            source = handler % "xerbla_" + mention(name)
            self.library(name, gemv, "-DHANDLER=xerbla_", source=source)
        self.library("over_mkl", gemv, "-DHANDLER=xerbla_", "./MKL_XERBLA.so")
        source = handler % "cblas_xerbla" + mention("xerbla_")
        self.library("cblas", gemv, "-DHANDLER=cblas_xerbla", source=source)
        source = "long dlaed0_(); long dgemv_() { return dlaed0_(); }" + mention("xerbla_")
        self.library("delegating", SIGNS, "./plain.so", source=source)

        prelude = """#define GEMV(library, m, incy) FROM(library, dgemv_)("N", INT(m), INT(1), \\
  REAL(1), DOUBLES(1), INT(1), DOUBLES(1), INT(1), REAL(0), DOUBLES(1), INT(incy))
#define C_GEMV(library) FROM(library, cblas_dgemv)(kColumns, kPlain, -1, 1, 1.0, DOUBLES(1), 1, \\
  DOUBLES(1), 1, 0.0, DOUBLES(1), 0)"""
        m = too_small("dgemv argument 2 (m)", 0, -1)
        incy = "blas-bad-argument: dgemv argument 11 (incy) must not be 0"
        accepted = {"checked": 0, "unchecked": "1 (dgemv)"}
        handled = {"output": "handled\n"}
        cases = [
            Case("GEMV(plain, -1, 0)", **accepted),
            Case("GEMV(over_mkl, -1, 0)", **accepted),
            Case("OPEN(MKL_XERBLA); GEMV(plain, -1, 0)", **accepted),
            *(
                Case(f"OPEN(plain); GEMV({library}, -1, 0)", m)
                for library in ("mute", "layered", "xerbla", "MKL_XERBLA")
            ),
            Case(
                "SCRIPT(.blamed = 11); GEMV(plain, -1, 0)",
                incy,
                stacks={"": "GEMV(plain, -1, 0)"},
                **handled,
            ),
            Case("SCRIPT(.blamed = 10); GEMV(plain, -1, 0)", m, **handled),
            Case("SCRIPT(.blamed = 11); GEMV(delegating, -1, 0)", incy, **handled),
            # CBLAS's positions are not always those of its arguments.
            *(
                Case(
                    f"SCRIPT(.blamed = 12); C_GEMV({library})",
                    too_small("cblas_dgemv argument 3 (m)", 0, -1),
                    **handled,
                )
                for library in ("plain", "cblas")
            ),
            # The first refusal makes the loader bind the handler. Later ones are seen too, but
            # only those of an illegal call count.
            Case(
                "SCRIPT(.blamed = 1); GEMV(plain, -1, 1); GEMV(plain, 1, 0); GEMV(plain, 1, 1); "
                "FROM(plain, dlaed0_)()",
                m,
                incy,
                checked=3,
                unchecked="1 (dlaed0)",
                output="handled\n" * 4,
            ),
        ]
        self.verify(cases, prelude=prelude)


OPENBLAS = """#include <pthread.h>
extern int threading, threads;
int NAMED(openblas_get_parallel)(void) { return threading; }
int NAMED(openblas_get_num_threads)(void) { return threads; }
long exec_blas(long result, void (*work)(void)) { return work(), result; }
static void stop_pool(void) {}
__attribute__((constructor)) static void start(void) { pthread_atfork(stop_pool, 0, 0); }
"""

FORKS = """
int threading = 1, threads = 2;
long exec_blas(long, void (*)(void)) __attribute__((weak));
void *fork_and_wait(void *unused) { return fork() == 0 ? _exit(0) : wait(NULL), unused; }
void forks(void) { in_thread(fork_and_wait, NULL); }
void idles(void) {}
void shares_and_forks(void) { exec_blas(0, idles), forks(); }
sigjmp_buf out;
void (*jump)(sigjmp_buf, int);
void __longjmp_chk(sigjmp_buf, int);
void jumps(void) { jump(out, 7); }
#define GEMM(function, m, n, k) (function)(kColumns, kPlain, kPlain, m##L, n##L, k##L, 1.0, \\
  DOUBLES(m * k), m##L, DOUBLES(k * n), k##L, 0.0, DOUBLES(m * n), m##L)
#define PRODUCT(m, n, k) GEMM(FROM(open, cblas_dgemm), m, n, k)
#define GEQRF(library, m, n, lwork) FROM(library, dgeqrf_)(INT(m), INT(n), DOUBLES(m * n), \\
  INT(m), DOUBLES(n), DOUBLES(n), INT(lwork), INT(0))
"""


def fork_during(routine):
    return (
        f"fork-during-blas: the process forks while thread N is inside a multithreaded {routine} | "
        "OpenBLAS stops its threads for a fork even while they are computing, and then one side "
        "waits for ever"
    )


class Pools(TableTest):
    def test_a_fork_is_a_fault_only_during_a_call_that_uses_openblas_own_threads(self):
        routines = SIGNS + "cblas_dgemm cblas_daxpy_batch_strided dgeqrf_"
        self.library("open", routines, "-DNAMED(name)=name", source=OPENBLAS)
        self.library("lapack", "dgetrf_ zgetrf_ dgeqrf_", "./open.so")
        self.library("wheel", "scipy_cblas_dgemm64_", "-DNAMED(x)=scipy_##x##64_", source=OPENBLAS)
        dgemm, dgeqrf = fork_during("dgemm"), fork_during("dgeqrf")

        def overstated(n):
            return "warning " + short("dgeqrf argument 6 (work)", n + 1, 8 * n, STAYED)

        cases = [
            Case("PRODUCT(200, 200, 200)", dgemm),
            Case("PRODUCT(400, 128, 128)", dgemm),
            Case("TIMES(2) script.then = i ? forks : 0, PRODUCT(200, 200, 200)", dgemm, checked=2),
            Case("GEQRF(lapack, 200, 200, 200)", dgeqrf),
            Case("GEQRF(open, 200, 200, 201)", dgeqrf, overstated(200)),
            Case("TIMES(2) PRODUCT(130, 130, 130)", checked=2),
            Case("PRODUCT(4, 300, 300); PRODUCT(300, 4, 300); PRODUCT(300, 300, 4)", checked=3),
            Case("GEQRF(open, 130, 130, 131)", overstated(130)),
            Case("GEQRF(open, 20000, 4, 5)", overstated(4)),
            Case("GEQRF(open, 200, 200, 1)"),
            Case("FROM(open, cblas_daxpy_batch_strided)(0, 1.0, NULL, 1, 0, NULL, 1, 0, 1)"),
            Case("threads = 1; PRODUCT(200, 200, 200)"),
            Case("threading = 0; PRODUCT(200, 200, 200)"),
            Case("threading = 2; PRODUCT(200, 200, 200)"),
            Case("script.then = 0; PRODUCT(200, 200, 200); forks()"),
            Case("script.then = shares_and_forks; PRODUCT(2, 2, 2)", dgemm),
            Case("CHECK(exec_blas(5, forks) == 5)", fork_during("BLAS call"), checked=0),
            Case("threading = 2; exec_blas(0, forks)", checked=0),
            Case("shares_and_forks()", checked=0),
            *(
                Case(
                    f"jump = {jump}; script.then = jumps; int value = sigsetjmp(out, 0); "
                    "if (value == 0) PRODUCT(200, 200, 200); CHECK(value == 7); forks()"
                )
                for jump in ("longjmp", "_longjmp", "siglongjmp", "__longjmp_chk")
            ),
        ]
        wheel = Case("GEMM(FROM(wheel, scipy_cblas_dgemm64_), 200, 200, 200)", dgemm)
        prelude = FORKS + "__attribute__((constructor)) void start() { script.then = forks; }"
        self.verify(cases, "./open.so", prelude=prelude)
        self.verify([wheel], prelude=prelude)
        unchecked = Case("PRODUCT(200, 200, 200)")
        self.verify([unchecked], "./open.so", prelude=prelude, options=["--skip", "blas"])
