#include "tensan/engine/threads/blas_threads.h"

extern "C" {
[[gnu::weak]] int openblas_get_num_threads();
[[gnu::weak]] int openblas_get_parallel();
[[gnu::weak]] void openblas_set_num_threads(int threads);
}

namespace tensan::internal {

void limit_blas_threads(int threads) {
  if (threads == 0 || openblas_set_num_threads == nullptr || blas_uses_openmp()) return;
  // Set it only if it differs, because setting it restarts a pool that a fork has stopped.
  if (openblas_get_num_threads() != threads) openblas_set_num_threads(threads);
}

bool blas_uses_openmp() {
  constexpr int kOpenMp = 2;
  return openblas_get_parallel != nullptr && openblas_get_parallel() == kOpenMp;
}

}  // namespace tensan::internal
