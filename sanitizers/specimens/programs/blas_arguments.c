// build: gcc
// build: gcc, with the reference libraries
// libs: -llapacke -llapack -lblas -lm
// expect dimension: blas-bad-argument routine=dgetrf argument=n | at least 0, got -1
// expect leading: blas-bad-argument routine=dgetrf argument=lda | at least 4, got 3
// expect row_major_leading: blas-bad-argument routine=dgetrf argument=lda | LAPACKE_dgetrf argument 5
// expect increment: blas-bad-argument routine=dgemv argument=incy | must not be 0
// expect letter: blas-bad-argument routine=dpotrf argument=uplo | letters UL, got 'X'
// expect enumerator: blas-bad-argument routine=dgemv argument=trans
// expect layout: blas-bad-argument routine=dgemv argument=layout
// expect null: blas-bad-argument routine=dgesvd argument=u | null pointer
// expect workspace: blas-bad-argument routine=dsyev argument=lwork | at least 11, got 10
// expect pivot: blas-bad-argument routine=dgetrs argument=ipiv | counts from 1
// expect unpaired_pivot: blas-bad-argument routine=dsytrs argument=ipiv | in pairs
// expect overflow: blas-size-overflow routine=dsyevd argument=lwork
// expect hidden_overflow: blas-size-overflow routine=zgesdd argument=rwork
// expect found: blas-short-array routine=dsyevr argument=z | already been made
// expect shifted: blas-overlap routine=dcopy argument=y
// expect transposed_in_place: blas-overlap routine=dcopy argument=y
// expect moved_up: blas-overlap routine=dlacpy argument=b
// expect spread_in_place: blas-overlap routine=dlacpy argument=b
// expect single_row: blas-short-array routine=dlahqr argument=z
// expect narrow_product: blas-short-array routine=dorm2r argument=c | given a longer copy
// expect blocks: blas-overlap routine=dgemm argument=c | argument 8 \(a\), first at its row 0, column 0
// expect triangle: blas-overlap routine=dtrmv argument=x
// expect shared_workspace: blas-overlap routine=dgeqrf argument=work
// expect read_half: blas-non-finite routine=dsyev argument=a | row 0, column 3
// expect imaginary_part: blas-non-finite routine=zheev argument=a
// expect right_hand_side: blas-non-finite routine=dgels argument=b
// expect in_place: nothing
// expect unread_arguments: nothing
// Illegal arguments, overlaps and NaN. Each corrected run is as near to its fault as is legal.
#include <cblas.h>
#include <complex.h>
#include <lapacke.h>
#include <math.h>

#include "cases.h"

int main(int argc, char** argv) {
  begin(argc, argv);
  double a[64] = {0}, b[16] = {0}, x[8] = {0}, work[64];
  for (int i = 0; i < 4; i++) a[5 * i] = 1;
  int four = 4, one = 1, ask = -1, info, pivots[4] = {1, 2, 3, 4};

  CASE(dimension) LAPACK_dgetrf(&four, &(int){fixed - 1}, a, &four, pivots, &info);
  CASE(leading) LAPACK_dgetrf(&four, &four, a, &(int){3 + fixed}, pivots, &info);
  CASE(row_major_leading) LAPACKE_dgetrf(LAPACK_ROW_MAJOR, 2, 4, a, 3 + fixed, pivots);
  CASE(increment) cblas_dgemv(CblasColMajor, CblasNoTrans, 4, 4, 1, a, 4, x, 1, 0, b, -fixed);
  CASE(letter) LAPACK_dpotrf(fixed ? "lower" : "x", &four, a, &four, &info);
  CASE(enumerator)
  cblas_dgemv(CblasColMajor, fixed ? CblasTrans : 'T', 4, 4, 1, a, 4, x, 1, 0, b, 1);
  CASE(layout) cblas_dgemv(fixed ? CblasRowMajor : 0, CblasTrans, 4, 4, 1, a, 4, x, 1, 0, b, 1);
  CASE(null) {
    LAPACK_dgesvd(fixed ? "N" : "S", "N", &four, &four, a, &four, x, NULL, &four, NULL, &one, work,
                  &(int){64}, &info);
  }
  CASE(workspace) LAPACK_dsyev("N", "U", &four, a, &four, x, work, &(int){10 + fixed}, &info);
  CASE(pivot) {
    pivots[0] = fixed;
    LAPACK_dgetrs("N", &four, &one, a, &four, pivots, b, &four, &info);
  }
  CASE(unpaired_pivot) {
    pivots[3] = -4, pivots[2] = fixed ? -4 : 3;
    a[11] = 2;
    LAPACK_dsytrs("L", &four, &one, a, &four, pivots, b, &four, &info);
  }
  CASE(overflow) {
    int n = 32767 - fixed;
    LAPACK_dsyevd("V", "U", &n, NULL, &n, NULL, work, &ask, pivots, &ask, &info);
  }
  CASE(hidden_overflow) {
    // Only the faulty run claims a huge matrix, and it is stopped before the call.
    double complex z[16] = {1}, u[16], vt[16], scratch[64];
    double reals[128];
    int n = fixed ? 4 : 21000, integers[32];
    LAPACK_zgesdd("S", &n, &n, z, &n, x, u, &n, vt, &n, scratch, &(int){64}, reals, integers,
                  &info);
  }
  CASE(found) {
    // Three eigenvalues are in range. The missing byte is padding, so the call does no harm.
    a[15] = 9;
    int found;
    return LAPACKE_dsyevr(LAPACK_COL_MAJOR, 'V', 'V', 'U', 4, a, 4, 0, 2, 0, 0, 0, &found, x,
                          malloc(fixed ? 96 : 95), 4, NULL);
  }

  CASE(shifted) for (int shift = 8; shift > 2 + fixed; shift--) cblas_dcopy(4, a, 1, a + shift, 1);
  CASE(transposed_in_place) {
    // The row and the column share their first elements, and in the faulty run another.
    cblas_dcopy(4, a, 1, a, 3 + fixed);
    cblas_daxpy(4, 2, a, 4, a, 1);
  }
  CASE(single_row) {
    // As ARPACK does, it asks for only one row of the Schur vectors.
    void dlahqr_();
    a[1] = a[4] = 1;
    dlahqr_(&one, &one, &four, &one, &four, a, &four, x, b, &one, &one,
            keep(calloc(3 + fixed, sizeof(double))), &one, &info);
  }
  CASE(narrow_product) {
    // The reflector ends in zeros in the corrected run, so the last two columns are not reached.
    void dorm2r_();
    a[1] = 1, a[2] = !fixed, x[0] = 1;
    dorm2r_("R", "N", &four, &four, &one, a, &four, x, keep(calloc(8, sizeof(double))), &four, work,
            &info, 1, 1);
  }
  CASE(blocks) {
    // The rows of c begin just below those of a. In the faulty run they overlap by one row.
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, 4, 4, 4, 1, a, 8, b, 4, 1, a + 3 + fixed,
                8);
  }
  CASE(triangle) {
    // The vector is the first column. With a unit diagonal, the matrix uses none of that column.
    cblas_dtrmv(CblasColMajor, CblasUpper, CblasNoTrans, fixed ? CblasUnit : CblasNonUnit, 4, a, 4,
                a, 1);
  }
  CASE(moved_up)
  LAPACK_dlacpy("A", &four, &(int){3}, a + 4 * fixed, &four, a + 4 * !fixed, &four);

  CASE(spread_in_place)
  LAPACK_dlacpy("A", &(int){3}, &four, a, &(int){3 + fixed}, a, &(int){4 - fixed});

  CASE(shared_workspace)
  LAPACK_dgeqrf(&four, &four, a, &four, work, work + 3 + fixed, &four, &info);

  CASE(read_half) {
    a[fixed ? 3 : 12] = NAN;
    LAPACK_dsyev("N", "U", &four, a, &four, x, work, &(int){64}, &info);
  }
  CASE(imaginary_part) {
    double complex z[4] = {1, 0, 0, 1}, scratch[8];
    z[fixed ? 0 : 1] = CMPLX(1, INFINITY);
    LAPACK_zheev("N", "L", &(int){2}, z, &(int){2}, x, scratch, &(int){8}, work, &info);
  }
  CASE(right_hand_side) {
    // With two equations, the last two rows of b are only room for the solution.
    b[1 + fixed] = INFINITY;
    LAPACK_dgels("N", &(int){2}, &four, &one, a, &four, b, &four, work, &(int){64}, &info);
  }

  CASE(in_place) {
    cblas_daxpy(4, 2, x, 1, x, 1);
    cblas_dswap(4, a, 4, a, 4);
    cblas_dswap(4, a, 4, a + 1, 4);
    cblas_dcopy(4, x, 0, b, 1);
    LAPACK_dlacpy("A", &four, &four, a, &four, a, &four);
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasTrans, 4, 4, 4, 1, a, 4, a, 4, 0, b, 4);
  }
  CASE(unread_arguments) {
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, 4, 4, 0, 1, NULL, 4, NULL, 1, 0, b, 4);
    cblas_dscal(-1, 2, NULL, 1);
    LAPACK_dgeqrf(&four, &four, NULL, &four, NULL, work, &ask, &info);
    int found, integers[64];
    LAPACK_dsyevx("N", "A", "U", &four, a, &four, NULL, NULL, NULL, NULL, &(double){0}, &found, x,
                  NULL, &one, work, &(int){64}, integers, NULL, &info);
  }
  return 0;
}
