"""A call or a look-up reaches the definition that it would without the checker, and is checked."""

import shutil

from tables import FREED_SUM, SHORT_BGEMM, SIGNS, Case, TableTest, short, short_sum

SHORT_ASUM = short("dasum argument 2 (x)", 5, 32)

PRELUDE = """
#define ASUM(function) (function)(INT(5), DOUBLES(4), INT(1))
#define PROGRAM dlopen(NULL, RTLD_NOW)
// Looks a name up from inside a library that has LOOKER.
#define FIND_IN(library, handle, name) ((Function)FROM(library, look_up)(handle, #name))
"""

LOOKER = "void *dlsym(); void *look_up(void *handle, char *name) { return dlsym(handle, name); }"

# With -O2, each call_NAME is a tail call, which leaves no frame of its module on the stack.
CALLERS = """#define CALLER(name) long name(); \\
  long call_##name(void *n, void *x, void *step) { return name(n, x, step); }
CALLER(cblas_dasum) CALLER(dasum) CALLER(dlaed0_)
long bgemm_();
void *address_of_bgemm(void) { return bgemm_; }
"""


class LookUps(TableTest):
    def test_dlsym(self):
        self.library("private", SIGNS + "cblas_sasum dnrm2_ dnrm2", "-DMARK=2")
        self.library("user", "", "./private.so", source=LOOKER)
        self.library("lapack", "dgetrf_ zgetrf_", source=LOOKER)
        wrapper = self.library("wrapper", "cblas_dasum", "-DMARK=3", source=LOOKER)
        handles = "RTLD_DEFAULT", "RTLD_NEXT", "PROGRAM", "OPEN(blas)"
        cases = []
        for handle in handles:
            cases += [
                Case(
                    f'dlopen("absent", RTLD_NOW); Function sum = FIND({handle}, cblas_dasum); '
                    f"CHECK(!dlerror()); sum(5, DOUBLES(4), 1); ASUM(FIND({handle}, dasum)); "
                    f"BGEMM(FIND({handle}, bgemm_), malloc(1)); FIND({handle}, dlaed0_)()",
                    short_sum(5, 32),
                    SHORT_ASUM,
                    SHORT_BGEMM,
                    checked=3,
                    unchecked="1 (dlaed0)",
                ),
                Case(
                    f"OPEN(private); CHECK(!FIND({handle}, cblas_sasum) && dlerror()); "
                    f"CHECK(!FIND({handle}, dnrm2) && dlerror()); "
                    f"CHECK(FIND({handle}, puts) == puts && !dlerror())",
                    checked=0,
                ),
            ]
        cases += [
            # A plugin's own dependencies are in its scope.
            *(
                Case(
                    f"CHECK(FIND_IN(user, {handle}, cblas_sasum)(1, INTS(1), 1) == 2); "
                    f"CHECK(FIND_IN(user, {handle}, dnrm2)(INT(1), DOUBLES(1), INT(1)) == 2)",
                    checked=checked,
                )
                for handle, checked in [("RTLD_DEFAULT", 2), ("RTLD_NEXT", 0)]
            ),
            Case("CHECK(!FIND_IN(user, PROGRAM, cblas_sasum))", checked=0),
            Case(
                "FIND_IN(lapack, RTLD_DEFAULT, cblas_dasum)(5, DOUBLES(4), 1); "
                "ASUM(FIND_IN(lapack, RTLD_DEFAULT, dasum))",
                checked=0,
            ),
            Case(
                "CHECK(SUM(0, NULL) == 3); CHECK(FIND_IN(wrapper, RTLD_NEXT, cblas_dasum)() == 0)",
                LD_PRELOAD=wrapper,
            ),
            # A failed look-up leaves no memory behind.
            Case(
                "size_t used; TIMES(2000) FIND(PROGRAM, cblas_sasum), "
                "used = i == 999 ? mallinfo2().uordblks : used; "
                "CHECK(mallinfo2().uordblks < used + 16 * kKiB)",
                checked=0,
            ),
        ]
        self.verify(cases, routines="cblas_dasum dasum_ dasum bgemm_ dlaed0_", prelude=PRELUDE)

    def test_names_that_the_checker_does_not_export(self):
        long_name = "dlaed0_with_a_very_long_name"
        routines = f"dasum_ DASUM_ DaSUM zSCAL zscal_ sort _dasum {long_name}_"
        source = "int dscal = 7; void dscal_() {}"
        self.library("odd", SIGNS + routines, source=source)
        self.library("other", "dasum dasum_ dlaed0_")
        self.verify(
            [
                Case("ASUM(FROM(odd, DASUM_))", SHORT_ASUM),
                Case("FROM(odd, DaSUM)()", checked=0, unchecked="1 (dasum)"),
                Case("FROM(odd, zSCAL)()", checked=0, unchecked="1 (zscal)"),
                Case(f"FROM(odd, {long_name}_)()", checked=0, unchecked=f"1 ({long_name[:23]})"),
                Case(
                    "FROM(odd, sort)(); FROM(odd, _dasum)(); CHECK(*(int *)FROM(odd, dscal) == 7); "
                    "ASUM(FROM(other, dasum)); FROM(other, dlaed0_)()",
                    checked=0,
                ),
            ],
            prelude=PRELUDE,
        )

    def test_routines_are_still_reached_when_the_stubs_run_out(self):
        count = 8300
        source = rf"""asm(".macro define; .globl dlaed\\@_; .type dlaed\\@_, %function;"
  ".set dlaed\\@_, places + \\@; .endm; .rept {count}; define; .endr");
void places(void) {{ asm(".skip {count}"); }}"""
        self.library("many", SIGNS, source=source)
        code = (
            "BGEMM(bgemm_, INTS(1)); char name[20], *places = FROM(many, places); "
            f'TIMES({count}) {{ sprintf(name, "dlaed%d_", i); '
            "char *found = dlsym(OPEN(many), name); "
            f"CHECK(i < 8000 ? found != places + i : i < {count - 10} || found == places + i); "
            "CHECK(found != bgemm_); } "
            "CHECK(FIND(RTLD_DEFAULT, cblas_dasum)(0, NULL, 1) == 0); BGEMM(bgemm_, malloc(1))"
        )
        self.verify([Case(code, SHORT_BGEMM, checked=2)], routines="bgemm_ cblas_dasum")


class Plugins(TableTest):
    def build_pair(self, mark, signs=SIGNS, *flags):
        """Builds blasMARK.so, whose routines return MARK, and userMARK.so, which calls them."""
        routines = f"{signs} cblas_dasum dasum_ dasum dlaed0_ bgemm_"
        blas = self.library(f"blas{mark}", routines, f"-DMARK={mark}")
        self.library(f"user{mark}", "", "-O2", blas, *flags, source=CALLERS)

    def test_each_plugin_keeps_its_own_library(self):
        calls = (
            "CHECK(FROM(user{0}, call_cblas_dasum)(4, DOUBLES(4), 1) == {0}); "
            "CHECK(FROM(user{0}, call_dlaed0_)() == {0}); "
            "CHECK(BGEMM((Function)FROM(user{0}, address_of_bgemm)(), INTS(1)) == {0})"
        )
        self.build_pair(1)
        self.build_pair(2, "cblas_dgemm cblas_zgemm")
        self.build_pair(3)
        one, two, three = map(calls.format, "123")
        self.verify(
            [
                Case(f"{one}; {two}; {one}", checked=6, unchecked="3 (dlaed0)"),
                Case(f"{two}; {one}; {three}; {two}", checked=8, unchecked="4 (dlaed0)"),
                # The third is loaded where the second was.
                Case(
                    f"{one}; void *user = OPEN(user2); FIND(user, call_dlaed0_)(); "
                    f"CHECK(dlclose(user) == 0); {three}",
                    checked=4,
                    unchecked="3 (dlaed0)",
                ),
            ]
        )

    def test_no_plugin_among_hundreds_is_taken_for_another(self):
        self.build_pair(1)
        self.build_pair(2)
        for number in range(300):
            shutil.copy(self.folder / "user2.so", self.folder / f"copy{number}.so")
        code = (
            "CHECK(FROM(user1, call_cblas_dasum)(0, 0, 1) == 1); char name[20]; TIMES(300) { "
            'sprintf(name, "./copy%d.so", i), map_at(0, kMiB + rand() % kMiB); '
            "void *copy = dlopen(name, RTLD_LAZY); "
            "CHECK(FIND(copy, call_cblas_dasum)(0, 0, 1) == 2); }"
        )
        self.verify([Case(code, checked=301)])

    def test_a_plugin_is_noticed_without_a_look_up_in_it(self):
        self.build_pair(1)
        source = """long cblas_dasum(), dlaed0_();
__attribute__((constructor)) void start() { cblas_dasum(0, 0, 1), dlaed0_(); }"""
        self.library("eager", "", "./blas1.so", source=source)
        through_scope = (
            'dlopen("./user1.so", RTLD_NOW | RTLD_GLOBAL); FIND(RTLD_DEFAULT, cblas_dasum); '
            "FIND(RTLD_DEFAULT, call_dlaed0_)()"
        )
        self.verify(
            [
                Case("OPEN(eager)", unchecked="1 (dlaed0)"),
                Case(through_scope, checked=0, unchecked="1 (dlaed0)"),
            ]
        )

    def test_the_programs_own_definition_comes_first(self):
        self.build_pair(1)
        self.build_pair(2, SIGNS, "-Wl,-z,now")
        own = "".join(f"long {name}() {{ return 9; }}\n" for name in ("cblas_dasum", "dasum"))
        cases = [
            Case(
                f"OPEN(user1), OPEN(user2); CHECK(FROM({user}, call_cblas_dasum)(0, 0, 1) == 9); "
                f"CHECK(ASUM(FROM({user}, call_dasum)) == 9)",
                checked=0,
            )
            for user in ("user1", "user2")
        ]
        cases.append(
            Case(
                'dlopen("./blas1.so", RTLD_NOW | RTLD_GLOBAL); '
                "CHECK(FIND(RTLD_DEFAULT, dasum) == dasum); CHECK(FIND(PROGRAM, dasum) == dasum)",
                checked=0,
            )
        )
        self.verify(cases, prelude=PRELUDE + own)

    def test_nothing_is_remembered_of_a_library_that_was_unloaded(self):
        ilaver = "void ilaver_(INTEGER *major) { *major = 3; }"
        source = "long cblas_dasum(); long call(long n, void *x) { return cblas_dasum(n, x, 1L); }"
        for mark, integer in (1, "int"), (2, "long"):
            flags = [f"-DMARK={mark}", f"-DINTEGER={integer}"]
            blas = self.library(f"blas{mark}", SIGNS + "cblas_dasum", *flags, source=ilaver)
            self.library(f"user{mark}", "", *flags, blas, source=source)

        def in_turn(library, call):
            return (
                f"void *first = OPEN({library}1), *place = FIND(first, ilaver_); "
                f"CHECK(FIND(first, {call})(4L, DOUBLES(4), 1L) == 1); dlclose(first); "
                f"CHECK(FROM({library}2, ilaver_) == place); "
                f"CHECK(FROM({library}2, {call})(1L << 32, DOUBLES(4), 1L) == 2)"
            )

        self.verify(
            [
                Case(in_turn("user", "call"), short_sum(2**32, 32), checked=2),
                Case(in_turn("blas", "cblas_dasum"), short_sum(2**32, 32), checked=2),
            ]
        )

    def test_freed_blocks_are_kept_from_the_first_sign_of_blas(self):
        self.library("whole", SIGNS + "cblas_dasum")
        self.library("part", "cblas_dasum bgemm_")
        use = "double *x = DOUBLES(4); free(x); FROM(%s, cblas_dasum)(4, x, 1)"
        self.verify(
            [
                Case("FROM(whole, puts); " + use % "whole", FREED_SUM),
                Case("FROM(part, bgemm_); " + use % "part", FREED_SUM),
            ]
        )


class WeakReferences(TableTest):
    def test_one_is_null_only_if_the_routine_is_out_of_reach(self):
        source = "long cblas_dasum() __attribute__((weak)); long has() { return !!cblas_dasum; }"
        self.library("weak", source=source)
        self.library("own", source=source + " long cblas_dasum() { return 0; }")
        self.library("chain0", SIGNS + "cblas_dasum")
        for length in 1, 2, 3:
            self.library(f"chain{length}", "", f"./chain{length - 1}.so")
        self.library("far", "", "./chain3.so", source=source)
        self.library("both", "", "./weak.so", "./chain0.so")
        # Without a soname, a dependency is listed by its path.
        self.build("bare.so", "long cblas_dasum() { return 0; }", "-shared", "-fPIC")
        self.library("by_path", "", "./weak.so", "./bare.so")
        # This one needs itself.
        self.library("cycle", "", "-Wl,-soname,cyclic.so")
        self.library("cyclic", "", "./cycle.so", source=source)
        cases = [
            "OPEN(chain3); CHECK(FROM(far, has)())",
            "CHECK(FROM(both, has)())",
            "CHECK(FROM(by_path, has)())",
            "CHECK(FROM(own, has)())",
            'dlopen("./chain0.so", RTLD_NOW | RTLD_GLOBAL); CHECK(FROM(weak, has)())',
            "OPEN(chain1); CHECK(!FROM(weak, has)())",
            "OPEN(chain0); CHECK(!FROM(cyclic, has)())",
            "TIMES(3) { void *p = OPEN(weak); CHECK(!FIND(p, has)()); dlclose(p); }",
        ]
        self.verify([Case(code, checked=0) for code in cases])
