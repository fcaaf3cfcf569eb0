#include "tensan/engine/threads/openmp.h"

#include <dlfcn.h>
#include <omp.h>

#include <algorithm>

#include "tensan/diag/crash/signal_stack.h"
#include "tensan/engine/threads/loop.h"

namespace tensan::internal {

namespace {

using PauseFunction = int (*)(omp_pause_resource_t);
constinit PauseFunction pause_libgomp = nullptr;

}  // namespace

void initialize_openmp() {
  [[maybe_unused]] const volatile int threads = omp_get_max_threads();

  // Look the function up in libgomp by name, because the program may use libgomp even if tensan was
  // built on libomp. Do it now and not at the fork, because a child that is forked while another
  // thread is in dlopen may hang.
  if (void* libgomp = dlopen("libgomp.so.1", RTLD_LAZY | RTLD_NOLOAD)) {
    pause_libgomp = reinterpret_cast<PauseFunction>(dlsym(libgomp, "omp_pause_resource_all"));
  }
}

void run_on_openmp(Loop& loop, int threads) {
#pragma omp parallel num_threads(threads)
  {
    if (omp_get_thread_num() > 0) prepare_thread("OMP_STACKSIZE");
    loop.work();
  }
}

int openmp_threads() { return omp_get_max_threads(); }

void set_openmp_threads(int threads) { omp_set_num_threads(threads); }

void limit_openmp_team(int threads) {
  constinit thread_local int original = 0;
  const int current = omp_get_max_threads();  // The last task may have changed it.
  if (original == 0) original = current;
  threads = std::min(threads, original);
  if (threads != current) omp_set_num_threads(threads);
}

void release_openmp_team() {
  if (pause_libgomp != nullptr) pause_libgomp(omp_pause_soft);
}

}  // namespace tensan::internal
