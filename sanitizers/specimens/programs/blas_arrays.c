// build: gcc
// build: gcc, with the reference libraries
// build: gcc -fsanitize=address
// build: clang -fsanitize=address
// libs: -llapacke -llapack -lblas -pthread
// expect interior: blas-short-array routine=ddot argument=y | starts at byte 80000 of a heap block
// expect backwards: blas-short-array routine=daxpy argument=y | needs 10 doubles
// expect unit_triangle: blas-short-array routine=dtrsv argument=a | needs 12 doubles
// expect band: blas-short-array routine=dgbmv argument=a
// expect row_major: blas-short-array routine=zgemm argument=b | layout=row-major
// expect narrow: blas-short-array routine=dscal argument=x | exactly 6 4-byte elements
// expect aligned: blas-short-array routine=dasum argument=x | allocated here
// expect swapped_row: blas-short-array routine=dlaswp argument=a
// expect supports: blas-short-array routine=dsyevr argument=isuppz
// expect last_mapped: blas-short-array routine=dscal argument=x | ; 48 bytes are available
// expect repeat: blas-short-array routine=dscal argument=x
// expect freed_between: blas-freed-array routine=dscal argument=x
// expect thread: blas-short-array routine=dscal argument=x | in scale_six
// expect child: blas-short-array routine=dscal argument=x
// expect freed: blas-freed-array routine=dnrm2 argument=x | freed here:.*allocated here:
// expect freed_large: blas-freed-array routine=dnrm2 argument=x
// expect moved: blas-freed-array routine=dnrm2 argument=x
// Arrays that are too short, or gone. Each corrected run has exactly the memory that is touched.
#include <cblas.h>
#include <lapacke.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cases.h"

static double* doubles(size_t count) { return keep(calloc(count, sizeof(double))); }

// Allocates one element too few, except in the corrected run.
static double* nearly(size_t count) { return doubles(count - !fixed); }

static void* scale_six(void* x) {
  cblas_dscal(6, 2, x, 1);
  return NULL;
}

// The eigenvalues are 1, 2, 3 and so on.
static int eigenvalues_below(double limit, int n, double* z, int* supports) {
  double* a = doubles(n * n);
  for (int i = 0; i < n; i++) a[i * (n + 1)] = i + 1;
  int found;
  return LAPACKE_dsyevr(LAPACK_COL_MAJOR, 'V', 'V', 'U', n, a, n, 0, limit, 0, 0, 0, &found,
                        doubles(n), z, n, supports);
}

static void use_after_free(size_t count) {
  double* x = calloc(count, sizeof *x);
  if (!fixed) free(x);
  doubles(count);  // Would be given the same memory.
  cblas_dnrm2(4, x + count / 2, 1);
  if (fixed) free(x);
}

int main(int argc, char** argv) {
  begin(argc, argv);
  CASE(interior) cblas_ddot(5, doubles(5), 1, nearly(10005) + 10000, 1);
  CASE(backwards) cblas_daxpy(4, 2, doubles(4), 1, nearly(10), -3);
  CASE(unit_triangle) {
    cblas_dtrsv(CblasColMajor, CblasLower, CblasNoTrans, CblasUnit, 4, nearly(12), 4, doubles(4),
                1);
  }
  CASE(band) {
    cblas_dgbmv(CblasColMajor, CblasNoTrans, 4, 4, 1, 1, 1, nearly(11), 3, doubles(4), 1, 0,
                doubles(4), 1);
  }
  CASE(row_major) {
    const double one[2] = {1, 0};
    cblas_zgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, 2, 3, 4, one, doubles(16), 4,
                nearly(2 * (3 * 5 + 3)), 5, one, doubles(12), 3);
  }
  CASE(narrow) scale_six(keep(calloc(6, fixed ? sizeof(double) : sizeof(float))));
  CASE(aligned) cblas_dasum(64 + !fixed, keep(memset(aligned_alloc(256, 512), 0, 512)), 1);
  CASE(swapped_row) {
    const int pivots[] = {5};
    LAPACKE_dlaswp_work(LAPACK_COL_MAJOR, 2, nearly(10), 5, 1, 1, pivots, 1);
  }
  CASE(supports) return eigenvalues_below(1.5, fixed ? 2 : 1, doubles(2), keep(malloc(1)));
  CASE(last_mapped) {
    // Under ASan, one of these ends where the allocator's mapping does, with no redzone after it.
    static double* blocks[8192];
    for (int i = 0; i < 8192; i++) {
      blocks[i] = calloc(6, sizeof(double));
      if ((size_t)(blocks[i] + 6) % (1 << 18) == 0 || i == 8191) {
        cblas_dscal(7 - fixed, 2, blocks[i], 1);
        while (i >= 0) free(blocks[i--]);
        break;
      }
    }
  }
  CASE(repeat) scale_six(doubles(6)), scale_six(doubles(6)), scale_six(nearly(6));
  CASE(freed_between) {
    double* x = calloc(6, sizeof *x);
    for (int i = 0; i < 3; i++) scale_six(x);
    fixed ? (void)keep(x) : free(x);
    scale_six(x);
  }
  CASE(thread) {
    pthread_t thread;
    pthread_create(&thread, NULL, scale_six, nearly(6));
    pthread_join(thread, NULL);
  }
  CASE(child) {
    if (fork() == 0) _exit(scale_six(nearly(6)) != NULL);
    wait(NULL);
  }
  CASE(freed) use_after_free(10);
  CASE(freed_large) use_after_free(8 << 20);
  CASE(moved) {
    double *old = calloc(8, sizeof *old), *grown = keep(realloc(old, 80));
    cblas_dnrm2(4, fixed ? grown : old, 1);
  }
  return 0;
}
