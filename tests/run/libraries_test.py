"""How the checker recognises a BLAS or LAPACK library, and learns how it was built."""

from tables import SHORT_BGEMM, SIGNS, Case, TableTest, short, short_sum

# With a length above 1 it would read past the element that the checker gives it.
IDAMAX = """void abort();
INTEGER idamax_(const INTEGER *n, const double *x, const INTEGER *step) {
  if (*n > 1) abort();
  return *n == 1 && *step > 0;
}
"""

ILAVER = """extern int probes;
void ilaver_(INTEGER *major, INTEGER *minor, INTEGER *patch) {
  ++probes, *major = 3, *minor = 12, *patch = 0;
}
"""

# The order is 2 with either width of integer.
GETRF = """int probes;
#define GETRF(function) (function)(LONG(2), LONG(2), DOUBLES(4), LONG(2), malloc(7), LONG(0))
"""

# Its code can be copied anywhere, as if the program had generated it.
RELAY = """
long relay(Function function, double *x) { return function(4, x, 1) + 1; }
Function copy_of_relay(size_t offset) {
  char *code = memcpy((char *)map_at(NULL, 4096) + offset, relay, 256);
  mprotect(code - offset, 4096, PROT_READ | PROT_EXEC);
  __builtin___clear_cache(code, code + 256);
  return (Function)code;
}
"""


def with_integers_of(size, code):
    return Case(code, short("dgetrf argument 5 (ipiv)", 2, 7, unit="integers", size=size))


class Recognition(TableTest):
    def test_calls_from_inside_a_library_are_not_checked(self):
        source = "long bgemm_(); long use() { return bgemm_(); }"
        signs = [
            "dgemm_ zgemm_",
            "cblas_dgemm cblas_zgemm",
            "dgetrf_ zgetrf_",
            "LAPACKE_dgetrf LAPACKE_zgetrf",
            "dlatms_ zlatms_",
            "scipy_dgemm_64_ scipy_zgemm_64_",
        ]
        cases = []
        for number, routines in enumerate(signs):
            self.library(f"inner{number}", routines, source=source)
            code = f"TIMES(2) FROM(inner{number}, use)(), BGEMM(bgemm_, malloc(2 - i))"
            cases.append(Case(code, SHORT_BGEMM, checked=2))
        source = "long cblas_dasum(); long use(double *x) { return cblas_dasum(5, x, 1); }"
        self.library("wrapper", "dgemm_ sgemm_ zgetrf_", source=source)
        cases.append(Case("FROM(wrapper, use)(DOUBLES(4))", short_sum(5, 32)))
        # The program itself is never taken for a library.
        cases.append(Case("SUM(5, DOUBLES(4))", short_sum(5, 32)))
        self.verify(cases, routines="bgemm_ cblas_dasum", prelude="ROUTINE(dgemm_) ROUTINE(zgemm_)")

    def test_a_librarys_own_calls_stop_going_through_the_stubs(self):
        source = """long (*variable)() = cblas_dasum;
long use(double *x) { long (*volatile sum)() = cblas_dasum; return sum(5, x, 1) + 1; }
void *in_got() { return cblas_dasum; }
void *in_variable() { return variable; }"""
        prelude = """#define CALL(library, name) ((Function)FROM(library, name)())
static void *module_of(void *code) { Dl_info info; return dladdr(code, &info), info.dli_fbase; }
static int is_writable(void *slot) {
  int p[2]; pipe(p), write(p[1], slot, 1); return read(p[0], slot, 1) > 0;
}
static void *dynamic_section(void *code) {
  Dl_info info; void **map; return dladdr1(code, &info, (void **)&map, RTLD_DL_LINKMAP), map[2];
}"""
        cases = []
        for name, flag in ("open", "-Wl,-z,norelro"), ("sealed", "-Wl,-z,relro,-z,now"):
            self.library(name, SIGNS + "cblas_dasum", flag, source=source)
            home = f"module_of(FROM({name}, use))"
            code = f"""CHECK(module_of(CALL({name}, in_got)) != {home})
FROM({name}, use)(DOUBLES(4))
CHECK(module_of(CALL({name}, in_got)) == {home})
CHECK(is_writable(dynamic_section(FROM({name}, use))) == {int(name == "open")})
CALL({name}, in_variable)(5, DOUBLES(4), 1)"""
            cases.append(Case(code.replace("\n", "; "), short_sum(5, 32)))
        self.verify(cases, prelude=prelude)

    def test_a_plain_fortran_name_needs_other_evidence(self):
        self.library("alone", "bgemm_ cblas_dasum dasum_64_")
        for name, others in ("lsame", "lsame_"), ("gemm", "dgemm_"), ("getrf", "dgetrf_ zgetrf_"):
            self.library(name, f"bgemm_ {others}")
        alone = "BGEMM(FROM(alone, bgemm_), malloc(1))"
        self.verify(
            [
                Case(alone, checked=0),
                Case(alone, SHORT_BGEMM, LD_PRELOAD="./alone.so"),
                Case("FROM(alone, cblas_dasum)(5, DOUBLES(4), 1)", short_sum(5, 32)),
                Case(
                    "FROM(alone, dasum_64_)(LONG(1L << 32), DOUBLES(4), LONG(1))",
                    short("dasum argument 2 (x)", 2**32, 32),
                ),
                *(
                    Case(f"BGEMM(FROM({name}, bgemm_), malloc(1))", SHORT_BGEMM)
                    for name in ("lsame", "gemm", "getrf")
                ),
            ]
        )

    def test_a_wrappers_tail_call_is_not_checked_again(self):
        source = """long cblas_sasum();
long cblas_dasum(int n, void *x) { return cblas_sasum(9, x, 1); }"""
        wrapper = self.library("wrapper", "", "-O2", source=source)
        self.verify([Case("SUM(4, DOUBLES(4))")], wrapper, routines="cblas_dasum cblas_sasum")


class Conventions(TableTest):
    def test_the_width_of_integers(self):
        cases = []
        for size, integer in (4, "int"), (8, "long"):
            for name, source in ("ilaver", ILAVER), ("idamax", IDAMAX):
                library = f"{name}{size}"
                self.library(library, SIGNS + "dgetrf_", f"-DINTEGER={integer}", source=source)
                cases.append(with_integers_of(size, f"GETRF(FROM({library}, dgetrf_))"))

        # Without either routine, a library has the width of the BLAS that it uses.
        lapack = "dgetrf_ zgetrf_"
        self.library("linked", lapack, "./idamax8.so")
        self.library("unlinked", lapack, source="void bgemm_(); void use() { bgemm_(); }")
        self.library("unrelated", lapack, source="int puts(); void use() { puts(0); }")
        beside = 'dlopen("./idamax8.so", RTLD_NOW | RTLD_GLOBAL); GETRF(FROM(%s, dgetrf_))'
        cases += [
            with_integers_of(8, "GETRF(FROM(linked, dgetrf_))"),
            with_integers_of(8, beside % "unlinked"),
            with_integers_of(4, beside % "unrelated"),
        ]
        self.verify(cases, prelude=GETRF)

    def test_the_library_is_asked_once_and_only_if_the_routine_has_integers(self):
        routines = SIGNS + "cblas_dasum dlamch_ drotg_"
        library = self.library("asked", routines, "-DINTEGER=int", source=ILAVER)
        cases = [
            Case("TIMES(3) SUM(i, DOUBLES(4)); CHECK(probes == 1)", checked=3),
            Case(
                'dlamch_("E"); drotg_(REAL(1), REAL(1), REAL(0), REAL(0)); CHECK(probes == 0)',
                checked=2,
            ),
            Case(
                "Function code = copy_of_relay(1024); "
                "TIMES(3) code(cblas_dasum, DOUBLES(4 - i / 2)); CHECK(probes == 1)",
                short_sum(4, 24),
                checked=3,
            ),
        ]
        prelude = f"long cblas_dasum(), dlamch_(), drotg_();\n{GETRF}{RELAY}"
        self.verify(cases, library, prelude=prelude)

    def test_a_complex_result_that_shifts_the_arguments_leaves_the_call_unchecked(self):
        routines = SIGNS + "zdotc_ ddot_ zcopy_ cblas_zdotc_sub"
        source = "void abort(); void zdotu_(long *n) { if (*n != 0) abort(); }"
        self.library("usual", routines, source=source)
        source = "void zdotu_(double *result) { result[0] = result[1] = 0; }"
        self.library("shifted", routines, source=source)
        self.library("without", routines)
        call = "FROM(%s)(INT(2), DOUBLES(1), INT(1), DOUBLES(4), INT(1))"

        def short_x(routine):
            return short(f"{routine} argument 2 (x)", 2, 8, unit="complex doubles", size=16)

        self.verify(
            [
                Case(call % "usual, zdotc_", short_x("zdotc")),
                Case(call % "without, zdotc_", short_x("zdotc")),
                Case("TIMES(2) " + call % "shifted, zdotc_", checked=0, unchecked="2 (zdotc)"),
                Case(call % "shifted, zcopy_", short_x("zcopy")),
                Case(call % "shifted, ddot_", short("ddot argument 2 (x)", 2, 8)),
                Case(
                    "FROM(shifted, cblas_zdotc_sub)(2, DOUBLES(1), 1, DOUBLES(4), 1, DOUBLES(2))",
                    short_x("cblas_zdotc_sub"),
                ),
            ]
        )

    def test_only_openblas_conjugates_without_transposing(self):
        self.library("other", SIGNS + "dgemv_")
        self.library("open", SIGNS + "dgemv_ openblas_get_parallel")
        call = (
            'FROM(%s, dgemv_)("R", INT(1), INT(1), REAL(1), DOUBLES(1), INT(1), DOUBLES(1), '
            "INT(1), REAL(0), DOUBLES(1), INT(1))"
        )
        letter = "dgemv argument 1 (trans) must be one of the letters NTC, got 'R'"
        self.verify([Case(call % "open"), Case(call % "other", f"blas-bad-argument: {letter}")])
