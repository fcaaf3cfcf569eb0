// build: gcc -fopenmp
// build: clang -fopenmp
// waits: at a barrier
// expect: deadlock severity=error | every thread waits inside OpenMP.*the same barriers
// One thread of a team skips a barrier, except in the corrected run.
#include <omp.h>
#include <stdlib.h>

int main(void) {
  const int fixed = getenv("FIXED") != NULL;
#pragma omp parallel num_threads(3)
  if (fixed || omp_get_thread_num() != 1) {
#pragma omp barrier
  }
  return 0;
}
