// Looks like an OpenMP runtime to the checker, as far as -DLEVEL, -DGNU and -DLLVM give it the
// functions of one. Its workers never end, and its regions never wait for them.
#include <pthread.h>
#include <unistd.h>

static int level;

void start_worker(int at_level) {
  level = at_level;
  // The worker runs none of this library's code, so the library can be unloaded.
  pthread_create(&(pthread_t){0}, NULL, (void* (*)(void*))pause, NULL);
  level = 0;
}

#ifdef LEVEL
int omp_get_level(void) { return level; }
#endif
int omp_get_dynamic(void) { return 0; }
int omp_get_max_active_levels(void) { return 1; }
int omp_get_thread_limit(void) { return 2; }

#ifdef GNU
void GOMP_parallel(void) {}
#endif
#ifdef LLVM
void __kmpc_fork_call(void) {}
#endif
