#include "tensan/engine/openmp.h"

#include <dlfcn.h>
#include <omp.h>

#include "tensan/engine/loop.h"

namespace tensan::internal {

namespace {

using PauseFunction = int (*)(omp_pause_resource_t);
constinit PauseFunction pause_libgomp = nullptr;

}  // namespace

void initialize_openmp() {
  [[maybe_unused]] const volatile int threads = omp_get_max_threads();

  // Looked up by library, because the program may use libgomp even if tensan was built on libomp;
  // and now, because a child that is forked while another thread is in dlopen may hang.
  if (void* libgomp = dlopen("libgomp.so.1", RTLD_LAZY | RTLD_NOLOAD)) {
    pause_libgomp = reinterpret_cast<PauseFunction>(dlsym(libgomp, "omp_pause_resource_all"));
  }
}

void run_on_openmp(Loop& loop, int threads) {
#pragma omp parallel num_threads(threads)
  loop.work();
}

void set_openmp_threads(int threads) { omp_set_num_threads(threads); }

void release_openmp_team() {
  if (pause_libgomp != nullptr) pause_libgomp(omp_pause_soft);
}

}  // namespace tensan::internal
