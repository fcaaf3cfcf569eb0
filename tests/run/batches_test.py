"""Each problem of a batched call is checked, and so are the lists that describe the batch."""

from tables import SIGNS, Case, TableTest, short

ROUTINES = """cblas_dcopy_batch cblas_dcopy_batch_strided cblas_dgemm_batch_strided
cblas_dgemm_batch dcopy_batch_ dcopy_batch_64 dcopy_batch_strided_64"""

PRELUDE = """
// A list on the heap, where its size is known.
#define LIST(type, ...) \\
  memcpy(malloc(sizeof (type[]){__VA_ARGS__}), (type[]){__VA_ARGS__}, sizeof (type[]){__VA_ARGS__})
#define ARRAYS(...) LIST(void *, __VA_ARGS__)
#define ONES LIST(int, 1, 1)
#define COPY(n, x, y, sizes) cblas_dcopy_batch(n, x, ONES, y, ONES, 2, sizes)
#define STRIDED(n, x, x_stride, y, y_stride, count) \\
  cblas_dcopy_batch_strided(n, x, 1, x_stride, y, 1, y_stride, count)
// With beta = 1 and k = 0, the library need not touch c.
#define GEMM(function, layout, m, k, c, stride) (function)(layout, kPlain, kPlain, m, 1, k, 1.0, \\
  DOUBLES(1), 1, 0, DOUBLES(1), 1, 0, 1.0, c, 1, stride, 2)
#define GEMMS(function, m, k, c) (function)(kColumns, LIST(int, kPlain, kPlain), \\
  LIST(int, kPlain, kPlain), m, ONES, k, LIST(double, 1, 1), ARRAYS(x, x), ONES, ARRAYS(x, x), \\
  ONES, LIST(double, 1, 1), c, ONES, 2, ONES)
double *x, *y, *z;
__attribute__((constructor)) void start(void) { x = DOUBLES(3), y = DOUBLES(3), z = DOUBLES(2); }
"""


def problem(number):
    return f"in problem {number} of the batch, counted from 0"


def neighbours(argument, element, number):
    return (
        f"blas-overlap: {argument} is written, and shares memory with that of a neighbouring "
        f"problem, first at its element {element} | {problem(number)}"
    )


def short_list(argument, entries, available):
    return (
        f"blas-short-array: {argument} is a list that needs {entries} entries; "
        f"{available} bytes are available"
    )


class Batches(TableTest):
    def verify_batches(self, *cases):
        self.verify(cases, routines=ROUTINES, prelude=PRELUDE)

    def test_strided(self):
        x, y = (f"cblas_dcopy_batch_strided argument {each}" for each in ("2 (x)", "5 (y)"))
        wide = (
            "dcopy_batch_strided_64(LONG(2), x, LONG(1), LONG(0), y, LONG(1), LONG(%s), LONG(%s))"
        )
        self.verify_batches(
            Case("STRIDED(2, DOUBLES(4), 1, DOUBLES(8), 3, 3)"),
            Case("STRIDED(2, DOUBLES(3), 1, DOUBLES(8), 3, 3)", short(x, 2, 8, problem(2))),
            Case("STRIDED(2, x, 0, DOUBLES(7), 3, 3)", short(y, 2, 8, problem(2))),
            Case("STRIDED(2, x, 0, DOUBLES(2), 3, 3)", short(y, 2, 0, problem(2))),
            Case("STRIDED(1, x, 0, y, 65537, 2)", short(y, 1, 0, problem(1), unit="double")),
            Case("STRIDED(2, x, 0, y, 2, 65537)", short(y, 2, 0, problem(65536))),
            Case("STRIDED(3, x, 0, z, 0, 1)", short(y, 3, 16, problem(0))),
            Case("STRIDED(3, z, -1, DOUBLES(6), 3, 2)", short(x, 3, 16, problem(1))),
            Case("STRIDED(2, x, 0, DOUBLES(6) + 4, -2, 3)"),
            Case("STRIDED(3, x, 0, y, 0, 1)"),
            Case("STRIDED(3, x, 0, z, 0, 0); STRIDED(3, x, 0, z, 0, -1)", checked=2),
            Case("STRIDED(3, x, 0, y, 0, 2)", neighbours(y, 0, 0)),
            Case("STRIDED(3, x, 0, DOUBLES(7), 2, 3)", neighbours(y, 2, 0)),
            Case("double *m = UNKNOWN_DOUBLES(6); STRIDED(2, m, 0, m + 2, 2, 2)", unknown=2),
            Case("GEMM(cblas_dgemm_batch_strided, kColumns, 1, 0, y, 0)"),
            Case(
                "GEMM(cblas_dgemm_batch_strided, 7, 1, 1, NULL, 1)",
                "blas-bad-argument: cblas_dgemm_batch_strided argument 1 (layout) must be 101 for "
                "row-major or 102 for column-major, got 7",
            ),
            *(
                Case(
                    wide % (stride, count),
                    short("dcopy_batch_strided argument 5 (y)", 2, 0, problem(count - 1)),
                )
                for stride, count in [(2**32, 2), (2**40, 2**40 + 1)]
            ),
        )

    def test_groups(self):
        y = "cblas_dcopy_batch argument 4 (y)"
        three = "COPY(LIST(int, 2, 3), ARRAYS(x, x, x), ARRAYS(%s), LIST(int, %s))"
        gemms = "GEMMS(cblas_dgemm_batch, ONES, LIST(int, 0, 0), ARRAYS(y, y))"
        self.verify_batches(
            Case(three % ("z, y, DOUBLES(3)", "1, 2")),
            Case(three % ("z, y, DOUBLES(2)", "1, 2"), short(y, 3, 16, problem(2))),
            Case(three % ("y, z, DOUBLES(3)", "2, 1")),
            Case(three % ("y, z, DOUBLES(1)", "1, 2"), short(y, 3, 16, problem(1))),
            Case(three % ("DOUBLES(1), y, z", "1, 2"), short(y, 2, 8, problem(0))),
            Case(three % ("y, z, y", "-1, 2"), short(y, 3, 16, problem(1))),
            Case(three % ("y, y, y", "1, 2"), neighbours(y, 0, 1)),
            Case("COPY(ONES, ARRAYS(x, x), ARRAYS(y, y), ONES)", neighbours(y, 0, 1)),
            Case("COPY(LIST(int, 0, 0), ARRAYS(x, x), ARRAYS(y, y), ONES)"),
            Case("COPY(ONES, NULL, NULL, LIST(int, 0, -1))"),
            Case("cblas_dcopy_batch(NULL, NULL, NULL, NULL, NULL, 0, NULL)"),
            Case(
                "void *a = UNKNOWN_DOUBLES(1); COPY(ONES, ((void *[]){a, a}), ARRAYS(y, z), ONES)",
                unknown=2,
            ),
            Case(gemms),
            *(
                Case(
                    f"{name}(LIST({integer}, 1, 3), ARRAYS(x, x), LIST({integer}, 1, 1), "
                    f"ARRAYS(y, z), LIST({integer}, 1, 1), &({integer}){{2}}, "
                    f"LIST({integer}, 1, 1))",
                    short("dcopy_batch argument 4 (y)", 3, 16, problem(1)),
                )
                for name, integer in [("dcopy_batch_", "int"), ("dcopy_batch_64", "long")]
            ),
        )

    def test_lists(self):
        n, x, y, sizes = (
            f"cblas_dcopy_batch argument {each}"
            for each in ("1 (n)", "2 (x)", "4 (y)", "7 (group_size)")
        )
        self.verify_batches(
            Case("COPY(malloc(7), NULL, NULL, ONES)", short_list(n, 2, 7)),
            Case("COPY(NULL, NULL, NULL, ONES)", short_list(n, 2, 0)),
            Case("COPY(ONES, NULL, NULL, malloc(7))", short_list(sizes, 2, 7)),
            Case("COPY(ONES, ARRAYS(x, x), malloc(15), ONES)", short_list(y, 2, 15)),
            Case("COPY(ONES, NULL, NULL, LIST(int, 1, 0))", short_list(x, 1, 0)),
            Case("COPY(ONES, ARRAYS(x), NULL, LIST(int, 65536, 1))", short_list(x, 65537, 8)),
            Case(
                "dcopy_batch_64(LONG(1), ARRAYS(x), LONG(1), ARRAYS(y), LONG(1), LONG(1), INTS(1))",
                short_list("dcopy_batch argument 7 (group_size)", 1, 4),
            ),
            Case(
                "void *list = ONES; free(list); COPY(list, NULL, NULL, ONES)",
                f"blas-freed-array: {n} is a list that needs 2 entries; it has been freed",
                stacks={
                    "": "COPY(list, NULL, NULL, ONES)",
                    "freed here": "free(list)",
                    "allocated here": "void *list = ONES",
                },
            ),
        )

    def test_an_illegal_scalar_is_left_to_the_library(self):
        routines = SIGNS + "cblas_dgemm_batch cblas_dgemm_batch_strided"
        self.library("strict", routines, "-DHANDLER=xerbla_", source="void xerbla_() {}")
        gemms = "GEMMS(FROM(strict, cblas_dgemm_batch), LIST(int, %s), ONES, ARRAYS(y, %s))"
        refused = "blas-bad-argument: cblas_dgemm_batch argument 4 (m) must be at least 0, got -1"
        self.verify_batches(
            Case("SCRIPT(.blamed = 1); " + gemms % ("1, -1", "z"), f"{refused} | {problem(1)}"),
            Case("SCRIPT(.blamed = 1); " + gemms % ("-1, 1", "NULL"), f"{refused} | {problem(0)}"),
            Case(gemms % ("1, -1", "z"), checked=0, unchecked="1 (dgemm_batch)"),
            # The leading dimension of an empty matrix is harmless, but ends the checks too.
            Case(
                "FROM(strict, cblas_dgemm_batch_strided)(kColumns, kPlain, kPlain, 1, 1, 0, 1.0, "
                "x, 0, 0, x, 1, 0, 0.0, y, 1, 0, 2)",
                checked=0,
                unchecked="1 (dgemm_batch_strided)",
            ),
        )
