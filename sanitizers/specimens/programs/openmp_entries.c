// libs: -fopenmp
// expect parallel start reductions sections sections_start: openmp-after-fork | forked here:.*pool was started here:
// expect static static_start dynamic dynamic_start guided guided_start: openmp-after-fork
// expect runtime runtime_start nonmonotonic_dynamic nonmonotonic_guided: openmp-after-fork
// expect nonmonotonic_runtime maybe_nonmonotonic_runtime: openmp-after-fork
// expect grandchild: openmp-after-fork
// A child starts a team by each of libgomp's ways. The corrected run pauses the pool first.
#include <omp.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cases.h"

static void body(void* unused) { (void)unused; }

#define CALL(function, ...) \
  do {                      \
    void function();        \
    function(__VA_ARGS__);  \
  } while (0)
#define LOOP(kind) CASE(kind) CALL(GOMP_parallel_loop_##kind, body, NULL, 2, 0L, 1L, 1L, 0L, 0)
#define OLD(name, function, ...)                \
  CASE(name) {                                  \
    CALL(function, body, NULL, 2, __VA_ARGS__); \
    CALL(GOMP_parallel_end);                    \
  }
#define OLD_LOOP(kind) OLD(kind##_start, GOMP_parallel_loop_##kind##_start, 0L, 1L, 1L, 1L)

static void region(void) { CALL(GOMP_parallel, body, NULL, 2, 0); }

static void in_child(void) {
  CASE(parallel) region();
  CASE(sections) CALL(GOMP_parallel_sections, body, NULL, 2, 2, 0);
  CASE(reductions) {
    int sum = 0;
#pragma omp parallel num_threads(2) reduction(task, + : sum)
    sum++;
  }
  OLD(start, GOMP_parallel_start, 0)
  OLD(sections_start, GOMP_parallel_sections_start, 2)
  OLD_LOOP(static) OLD_LOOP(dynamic) OLD_LOOP(guided) OLD_LOOP(runtime) LOOP(static);
  LOOP(dynamic);
  LOOP(guided);
  LOOP(runtime);
  LOOP(nonmonotonic_dynamic);
  LOOP(nonmonotonic_guided);
  LOOP(nonmonotonic_runtime);
  LOOP(maybe_nonmonotonic_runtime);
  CASE(grandchild) fork() == 0 ? region() : (void)wait(NULL);
}

int main(int argc, char** argv) {
  begin(argc, argv);
  region();
  if (fixed) omp_pause_resource_all(omp_pause_soft);
  if (fork() == 0) {
    in_child();
    _exit(0);
  }
  int status;
  wait(&status);
  return status != 0;
}
