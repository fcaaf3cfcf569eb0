#pragma once

#include <cstdint>

namespace tensan {
namespace internal {

struct LoopBody {
  const void* callable;
  void (*call)(const void* callable, int64_t first, int64_t last);
};

void parallel_for(int64_t begin, int64_t end, int64_t grain, LoopBody body);

}  // namespace internal

// Cuts [begin, end) into chunks of at least `grain` (but for the last), calls body(first, last)
// on each, and returns when all are done. The caller shares the chunks with the current engine's
// idle workers, or with an OpenMP team under parallel=openmp. A nested loop runs on its caller.
//
// The cuts depend on the arguments alone, so results need not vary with the number of threads.
// If chunks throw, the rest may be skipped, and the lowest one's exception reaches the caller.
template <class Body>
void parallel_for(int64_t begin, int64_t end, int64_t grain, const Body& body) {
  const auto call = [](const void* callable, int64_t first, int64_t last) {
    (*static_cast<const Body*>(callable))(first, last);
  };
  internal::parallel_for(begin, end, grain, {.callable = &body, .call = call});
}

}  // namespace tensan
