// build: gcc, with OpenBLAS's OpenMP build
// libs: -lblas -fopenmp
// env: OMP_NUM_THREADS=2
// expect: openmp-after-fork | libopenblas
// The region that hangs is inside OpenBLAS.
#include <cblas.h>
#include <omp.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void multiply(void) {
  enum { n = 300 };
  static double a[n * n], c[n * n];
  cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1, a, n, a, n, 0, c, n);
}

int main(void) {
  multiply();
  if (fork() == 0) {
    if (getenv("FIXED")) omp_set_num_threads(1);
    multiply();
    _exit(0);
  }
  int status;
  wait(&status);
  return status != 0;
}
