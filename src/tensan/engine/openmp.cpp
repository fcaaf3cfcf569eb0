#include "tensan/engine/openmp.h"

#include <dlfcn.h>
#include <omp.h>

#include "tensan/engine/loop.h"

namespace tensan::internal {

void initialize_openmp() { [[maybe_unused]] const volatile int threads = omp_get_max_threads(); }

void run_on_openmp(Loop& loop, int threads) {
#pragma omp parallel num_threads(threads)
  loop.work();
}

void set_openmp_threads(int threads) { omp_set_num_threads(threads); }

void release_openmp_team() {
  // Looked up by library, because the program may use libgomp even if tensan was built on libomp.
  void* libgomp = dlopen("libgomp.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (libgomp == nullptr) return;
  if (void* symbol = dlsym(libgomp, "omp_pause_resource_all")) {
    reinterpret_cast<int (*)(omp_pause_resource_t)>(symbol)(omp_pause_soft);
  }
  dlclose(libgomp);
}

}  // namespace tensan::internal
