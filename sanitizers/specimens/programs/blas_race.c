// build: clang -fsanitize=thread
// build: clang -fsanitize=thread, linked with the checker
// build: gcc -fsanitize=thread, linked with the checker
// libs: -lblas -pthread
// env: OPENBLAS_NUM_THREADS=1
// expect rows: sanitizer | data race.*in scale_row|data race.*scale_row
// expect short: blas-short-array routine=dscal argument=x
// Two threads scale rows of one matrix, which TSan sees only through the checker.
#include <cblas.h>
#include <pthread.h>
#include <unistd.h>

#include "cases.h"

static void* scale_row(void* row) {
  cblas_dscal(4, 2, row, 4);
  return NULL;
}

int main(int argc, char** argv) {
  begin(argc, argv);
  double* matrix = keep(calloc(16, sizeof *matrix));
  CASE(rows) {
    pthread_t other;
    pthread_create(&other, NULL, scale_row, matrix + fixed);
    usleep(100000);
    scale_row(matrix);
    pthread_join(other, NULL);
  }
  CASE(short) scale_row(matrix + 4 - fixed);
  return 0;
}
