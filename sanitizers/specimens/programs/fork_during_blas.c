// libs: -llapack -lblas -pthread
// env: OPENBLAS_NUM_THREADS=2
// expect product: fork-during-blas routine=dgemm | in compute
// expect factorisation: fork-during-blas routine=dgeqrf
// expect no_contract: fork-during-blas
// expect small_calls unshared_routine jumped_out: nothing
// The corrected runs keep calls out of the fork with a lock.
#include <cblas.h>
#include <lapack.h>
#include <pthread.h>
#include <setjmp.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cases.h"

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static _Atomic int is_ready, done;

static void close_gate(void) { pthread_mutex_lock(&gate); }
static void open_gate(void) { pthread_mutex_unlock(&gate); }

static jmp_buf way_out;
static int give_up(const double* real, const double* imaginary) {
  longjmp(way_out, real != imaginary);
}

static void* compute(void* unused) {
  enum { size = 600 };
  static double a[size * size], c[size * size], tau[size];
  int n = size, length = size * size, info;
  for (int i = 0; i < length; i++) a[i] = drand48();
  CASE(jumped_out) {
    n = 200;
    if (setjmp(way_out) == 0)
      LAPACK_dgees("N", "S", give_up, &n, a, &n, &info, tau, tau + n, NULL, &n, c, &length,
                   (int[200]){0}, &info);
    is_ready = 1;
    while (!done) continue;
  }
  is_ready = 1;
  while (!done) {
    close_gate();
    CASE(small_calls) n = 8;
    CASE(factorisation) LAPACK_dgeqrf(&n, &n, a, &n, tau, c, &length, &info);
    else CASE(unshared_routine)
        cblas_dtrsv(CblasColMajor, CblasUpper, CblasNoTrans, CblasUnit, n, a, n, tau, 1);
    else CASE(no_contract) LAPACK_dgeqlf(&n, &n, a, &n, tau, c, &length, &info);
    else cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1, a, n, a, n, 0, c, n);
    open_gate();
    if (fixed) usleep(1000);
  }
  return unused;
}

int main(int argc, char** argv) {
  begin(argc, argv);
  if (fixed) pthread_atfork(close_gate, open_gate, open_gate);
  pthread_t worker;
  pthread_create(&worker, NULL, compute, NULL);
  while (!is_ready) usleep(1000);
  // A routine without a contract is seen only while its pool has work.
  const int forks = !fixed && strcmp(chosen_case, "no_contract") == 0 ? 1000 : 10;
  for (int i = 0; i < forks; i++) {
    usleep(20000);
    if (fork() == 0) _exit(0);
    wait(NULL);
  }
  done = 1;
  return pthread_join(worker, NULL);
}
