// Keeps OpenBLAS within the engine's thread budget. The engine does not link it: these do nothing
// in a process that has none.
#pragma once

namespace tensan::internal {

// Sets the size of OpenBLAS's own pool, for the whole process. 0 leaves it alone.
void limit_blas_threads(int threads);

// Whether OpenBLAS has no pool, and sizes an OpenMP team for each call instead.
bool blas_uses_openmp();

}  // namespace tensan::internal
