// Looks like OpenBLAS to the checker, and runs a scenario's code where OpenBLAS would compute.
#include <pthread.h>

int blas_threading = 1;  // 1 for POSIX threads, and 2 for OpenMP.
int blas_threads = 2;
void (*in_routine)(void);
void (*in_fork_handler)(void);

int openblas_get_parallel(void) { return blas_threading; }
int openblas_get_num_threads(void) { return blas_threads; }

void dgemm_(void) { in_routine(); }
void zgemm_(void) { in_routine(); }
void dger_(void) { in_routine(); }

// Gives the pool work, and waits for it.
void exec_blas(void (*work)(void)) { work(); }

static void stop_pool(void) {
  if (in_fork_handler != NULL) in_fork_handler();
}

__attribute__((constructor)) static void start(void) { pthread_atfork(stop_pool, NULL, NULL); }
