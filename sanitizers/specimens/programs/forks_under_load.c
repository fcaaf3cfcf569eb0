// libs: -lblas -pthread
// env: OPENBLAS_NUM_THREADS=1
// expect: nothing
// The checker must not hang a child, whatever the other threads were doing in it at the fork.
#include <cblas.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static _Atomic int done;

static void* compute(void* unused) {
  static _Thread_local unsigned seed;
  const int n = 1 + rand_r(&seed) % 4000;
  double *x = calloc(n, sizeof *x), *y = realloc(malloc(8), n * sizeof *y);
  cblas_dcopy(n, x, 1, y, 1);
  cblas_daxpy(n, 2, x, 1, y, 1);
  free(x);
  free(y);
  return getenv("UNSET") ? NULL : unused;
}

static void* keep_busy(void* starts_threads) {
  while (!done) {
    pthread_t thread;
    if (starts_threads && pthread_create(&thread, NULL, compute, NULL) == 0)
      pthread_join(thread, NULL);
    compute(NULL);
  }
  return NULL;
}

int main(void) {
  pthread_t workers[3];
  for (long i = 0; i < 3; i++) pthread_create(&workers[i], NULL, keep_busy, (void*)(long)(i == 0));
  int status = 0;
  // Under coverage, whose counters the threads share, a thousand forks take a minute.
  const time_t end = time(NULL) + 15;
  for (int i = 0; i < 1000 && status == 0 && time(NULL) < end; i++) {
    if (fork() == 0) {
      // A routine that has not been bound yet, a look-up and a thread.
      pthread_t thread;
      compute(NULL);
      _exit(cblas_dasum(1, &(double){0}, 1) != 0 || dlsym(RTLD_DEFAULT, "ddot_") == NULL ||
            pthread_create(&thread, NULL, compute, NULL) || pthread_join(thread, NULL));
    }
    wait(&status);
  }
  done = 1;
  for (int i = 0; i < 3; i++) pthread_join(workers[i], NULL);
  return status != 0;
}
