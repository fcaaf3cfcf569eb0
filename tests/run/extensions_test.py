"""Batches, MKL's other names for a routine, and routines without a contract."""

from harness import RunTest

NAMES = """dgemm_ zgemm_ dscal_ dscal DSCAL dlaed0_ dlaed0 cblas_dgemm_batch sgemm_batch_
SGEMM_BATCH cblas_dgemm_batch_strided MKL_Domatcopy cblas_sbgemm cblas_bgemm""".split()

PRELUDE = """#include <dlfcn.h>
#include <stdlib.h>
enum { columns = 102, plain = 111 };
void cblas_sbgemm(int, int, int, int, int, int, float, void *, int, void *, int, float, void *,
                  int);
#define ONE_SHORT(count, bytes) calloc((count) - (getenv("FIXED") == 0), bytes)
int one = 1, six = 6;
double two = 2;
""" + "".join(f"void {name}();\n" for name in NAMES if name != "cblas_sbgemm")

# Two problems of order 2, and one of order 3.
GROUPS = """int ways[] = {plain, plain}, order[] = {2, 3}, sizes[] = {2, 1};
  double factors[] = {1, 1}, in[9] = {0}, out[3][9];
  void *a[] = {in, in, in}, *c[] = {out[0], out[1], %s}, **b = %s;
  b[0] = b[1] = in;
  if (getenv("FIXED") || %d) b[2] = in;
  cblas_dgemm_batch(columns, ways, ways, order, order, order, factors, a, order, b, order, factors,
                    c, order, 2, sizes)"""

STRIDED = """cblas_dgemm_batch_strided(columns, plain, plain, 2, 2, 2, 1.0, calloc(4, 8), 2, 0,
  calloc(12, 8), 2, 4, 0.0, %s, 2, %s, 3)"""


class Extensions(RunTest):
    def setUp(self):
        super().setUp()
        library = "".join(f"void {name}(void) {{}}\n" for name in NAMES)
        self.build("libown.so", library, "-shared", "-fPIC")

    def link(self, body, *flags):
        source = f"{PRELUDE}int main(void) {{\n  {body};\n  return 0;\n}}\n"
        libraries = ["-L.", "-Wl,--no-as-needed", "-lown", f"-Wl,-rpath,{self.folder}"]
        return self.build("program", source, *flags, *libraries)

    def expect(self, body, kind, routine, argument, text="", flags=()):
        program = self.link(body, *flags)
        result = self.check(program)
        found = [(each["kind"], each["routine"], each["argument"]) for each in result.findings]
        self.assertEqual(found, [(kind, routine, argument)], result.stderr)
        self.assertIn(text, result.findings[0]["message"])
        twin = self.check(program, env={"FIXED": "1"})
        self.assertEqual((twin.returncode, twin.findings), (0, []), twin.stderr)

    def test_bare_and_upper_case_names_are_checked(self):
        for name in "dscal", "DSCAL":
            for function in name, f'((void (*)())dlsym(RTLD_DEFAULT, "{name}"))':
                for binding in "lazy", "now":
                    with self.subTest(function, binding=binding):
                        body = f"{function}(&six, &two, ONE_SHORT(6, 8), &one)"
                        flags = ["-D_GNU_SOURCE", f"-Wl,-z,{binding}"]
                        self.expect(body, "blas-short-array", "dscal", "x", flags=flags)

    def test_a_programs_own_use_of_such_a_name_is_left_alone(self):
        own = "int daxpy = 3; int ddot(int x) { return x + daxpy; }"
        self.build("libmine.so", own, "-shared", "-fPIC")
        program = self.link("int ddot(int); dgemm_; return ddot(4)", "-L.", "-lmine")
        self.assertEqual(self.check(program).returncode, 7)

    def test_each_problem_of_a_group_is_checked(self):
        body = GROUPS % ("ONE_SHORT(9, 8)", "calloc(3, 8)", 1)
        self.expect(body, "blas-short-array", "dgemm_batch", "c", "in problem 2 of the batch")

    def test_two_problems_may_not_have_one_output(self):
        body = GROUPS % ('out[1 + !!getenv("FIXED")]', "calloc(3, 8)", 1)
        self.expect(body, "blas-overlap", "dgemm_batch", "c", "in problem 2 of the batch")

    def test_the_lists_are_checked(self):
        body = GROUPS % ("out[2]", "ONE_SHORT(3, 8)", 0)
        self.expect(body, "blas-short-array", "dgemm_batch", "b", "needs 3 entries")

    def test_fortrans_form_of_a_group(self):
        body = """float factor = 1, in[36] = {0};
  void *inputs[] = {in}, *outputs[] = {ONE_SHORT(36, 4)};
  SGEMM_BATCH("N", "T", &six, &six, &six, &factor, inputs, &six, inputs, &six, &factor, outputs,
              &six, &one, &one)"""
        self.expect(body, "blas-short-array", "sgemm_batch", "c")

    def test_a_strided_batch_must_fit_and_keep_its_outputs_apart(self):
        routine = "dgemm_batch_strided"
        self.expect(STRIDED % ("ONE_SHORT(14, 8)", "5"), "blas-short-array", routine, "c")
        stride = 'getenv("FIXED") ? 4 : 3'
        self.expect(STRIDED % ("calloc(12, 8)", stride), "blas-overlap", routine, "c", "neigh")

    def test_a_copy_that_transposes(self):
        body = "MKL_Domatcopy('R', 'T', 2L, 3L, 1.0, calloc(6, 8), 3L, ONE_SHORT(10, 8), 4L)"
        self.expect(body, "blas-short-array", "mkl_domatcopy", "b", "needs 10 doubles")

    def test_products_of_16_bit_numbers(self):
        arguments = "columns, plain, plain, 2, 2, 3, %s, ONE_SHORT(6, 2), 2, calloc(6, 2), 3, 0, "
        for routine, one in ("sbgemm", "1"), ("bgemm", "0x3f80"):
            body = f"cblas_{routine}({arguments % one} calloc(4, 4), 2)"
            self.expect(body, "blas-short-array", routine, "a", "needs 6 16-bit floats")

    def test_calls_without_a_contract_are_counted(self):
        body = 'dlaed0_(), dlaed0(), ((void (*)())dlsym(RTLD_DEFAULT, "dlaed0_"))()'
        self.assertIn(
            "; 0 BLAS or LAPACK calls checked, 3 calls unchecked (dlaed0), 0 arrays",
            self.check(self.link(body, "-D_GNU_SOURCE")).stderr,
        )
