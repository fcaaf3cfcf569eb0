"""The checker confirms an error by trying the call on the library that is loaded."""

from harness import RunTest, reference_blas
from optional import require

# A fake LAPACK. dsyev requires $NEEDS elements of workspace, and dgecon touches $REACH elements.
LIBRARY = """#include <stdio.h>
#include <stdlib.h>
void dgemm_(void) {}
void zgemm_(void) {}
void xerbla_(const char *name, int *position, size_t length) { if (getenv("STOPS")) exit(0); }
static int setting(const char *name) { return atoi(getenv(name)); }
void dsyev_(char *job, char *uplo, int *n, double *a, int *lda, double *w, double *work,
            int *lwork, int *info) {
  *info = *uplo == 'X' && !getenv("LENIENT") ? -2 : *lwork < setting("NEEDS") ? -8 : 0;
  if (*info == 0 && a[0] != a[0]) *info = -4;
  for (int i = 0; getenv("FILLS") && i < *lwork; ++i) work[i] = 0;
  if (*info != 0) xerbla_("DSYEV", &(int){-*info}, 5);
}
void dgecon_(char *norm, int *n, double *a, int *lda, double *anorm, double *rcond,
             volatile double *work, int *iwork, int *info) {
  for (int i = 0; i < setting("REACH"); ++i) getenv("READS") ? work[i] : (work[i] = i);
  *info = 0;
}
"""

SYEV = """#include <stdlib.h>
void dsyev_();
int main(int argc, char **argv) {
  int n = 4, lwork = atoi(argv[2]), info;
  double *a = calloc(16, 8);
  if (getenv("NAN")) a[0] = atof("nan");
  dsyev_("N", argv[1], &n, a, &n, calloc(4, 8), calloc(atoi(argv[3]), 8), &lwork,
         &info);
  return 0;
}
"""

GECON = """#include <stdio.h>
#include <stdlib.h>
void dgecon_();
int main(void) {
  int n = 4, info;
  double norm = 1, rcond, *work = calloc(6, 8);
  dgecon_("1", &n, calloc(16, 8), &n, &norm, &rcond, work, calloc(4, 4), &info);
  printf("%g", work[5]);
}
"""


class Proof(RunTest):
    def link(self, source, *library_flags):
        self.build("libown.so", LIBRARY, "-shared", "-fPIC", *library_flags)
        return self.build("program", source, "-L.", "-lown", f"-Wl,-rpath,{self.folder}")

    def verdict(self, *command, **settings):
        result = self.check(*command, env=settings)
        found = [(each["severity"], each["kind"], each["argument"]) for each in result.findings]
        return result, (result.returncode, found)

    def test_a_length_is_wrong_only_if_the_library_refuses_it(self):
        refused = (66, [("error", "blas-bad-argument", "lwork")])
        for flags in [], ["-Wl,-Bsymbolic"]:
            program = self.link(SYEV, *flags)
            for stops in {}, {"STOPS": "1"}:
                with self.subTest(flags=flags, stops=stops):
                    _, verdict = self.verdict(program, "U", "5", "5", NEEDS="5", **stops)
                    self.assertEqual(verdict, (0, []))
                    result, verdict = self.verdict(program, "U", "5", "5", NEEDS="6", **stops)
                    self.assertEqual(verdict, refused)
                    self.assertRegex(result.stderr, r"at least 11, got 5\n.*\n +#0 \S+ in main ")

    def test_a_refusal_of_nan_is_not_taken_for_one_of_the_length(self):
        program = self.link(SYEV)
        warning = ("warning", "blas-non-finite", "a")
        _, verdict = self.verdict(program, "U", "5", "5", NEEDS="5", NAN="1")
        self.assertEqual(verdict, (0, [warning]))
        _, verdict = self.verdict(program, "U", "5", "5", NEEDS="6", NAN="1")
        self.assertEqual(verdict, (66, [warning, ("error", "blas-bad-argument", "lwork")]))

    def test_arrays_are_still_checked_when_the_length_is_accepted(self):
        _, verdict = self.verdict(self.link(SYEV), "U", "5", "4", NEEDS="1")
        self.assertEqual(verdict, (66, [("error", "blas-short-array", "work")]))

    def test_an_overstated_length_is_a_warning_if_the_library_stays_inside(self):
        program = self.link(SYEV)
        _, verdict = self.verdict(program, "U", "100", "11", NEEDS="11")
        self.assertEqual(verdict, (0, [("warning", "blas-short-array", "work")]))
        _, verdict = self.verdict(program, "U", "100", "11", NEEDS="11", FILLS="1")
        self.assertEqual(verdict, (66, [("error", "blas-short-array", "work")]))

    def test_a_letter_that_only_this_library_knows_leaves_the_call_unchecked(self):
        program = self.link(SYEV)
        result, verdict = self.verdict(program, "X", "11", "11", NEEDS="1", LENIENT="1")
        self.assertEqual(verdict, (0, []))
        self.assertIn("0 BLAS or LAPACK calls checked, 1 call unchecked (dsyev)", result.stderr)
        _, verdict = self.verdict(program, "X", "11", "11", NEEDS="1")
        self.assertEqual(verdict, (66, [("error", "blas-bad-argument", "uplo")]))

    def test_a_workspace_is_an_error_only_if_the_library_passes_its_end(self):
        program = self.link(GECON)
        result, verdict = self.verdict(program, REACH="6")
        self.assertEqual(verdict, (0, [("warning", "blas-short-array", "work")]))
        self.assertEqual(result.stdout, "5")
        for reads in {}, {"READS": "1"}:
            _, verdict = self.verdict(program, REACH="7", **reads)
            self.assertEqual(verdict, (66, [("error", "blas-short-array", "work")]))

    def test_an_empty_matrix_may_have_no_leading_dimension_where_the_library_allows_it(self):
        program = self.build(
            "empty",
            "void dgemm_();\nint main(void) { int none = 0, one = 1; double x = 1;\n"
            '  dgemm_("N", "N", &none, &one, &one, &x, &x, &none, &x, &one, &x, &x, &one); }',
            "-lblas",
        )
        _, verdict = self.verdict(program, LD_LIBRARY_PATH=str(require("openblas_pthread").parent))
        self.assertEqual(verdict, (0, []))
        _, verdict = self.verdict(program, LD_LIBRARY_PATH=str(reference_blas().parent))
        self.assertEqual(verdict, (66, [("error", "blas-bad-argument", "lda")]))
