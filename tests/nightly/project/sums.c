#include <stdlib.h>

#ifdef FAULTY
enum { kExtra = 1 };
#else
enum { kExtra = 0 };
#endif

void cblas_dscal(int n, double alpha, double* x, int step);

void fill(int count) {
  volatile char* block = malloc(count);
  for (int i = 0; i < count + kExtra; ++i) block[i] = 1;
  free((void*)block);
}

int add_in_parallel(void) {
  volatile int sum = 0;
#pragma omp parallel num_threads(2)
  {
#ifndef FAULTY
#pragma omp critical
#endif
    for (int i = 0; i < 10000; ++i) sum += 1;
  }
  return sum;
}

int power_of_two(int exponent) { return 1 << (exponent + 2 * kExtra); }

void scale(void) {
  double* x = calloc(4, sizeof *x);
  cblas_dscal(4 + kExtra, 2, x, 1);
  free(x);
}
