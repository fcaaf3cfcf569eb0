#include "moving_average.h"

#include <algorithm>

int64_t moving_average_scratch(int64_t count) {
#ifdef WITH_FAULT
  return count;
#else
  return count + 1;
#endif
}

void moving_average(const float* x, int64_t count, int64_t window, double* scratch, float* out) {
  double* sums = scratch;  // sums[i] is the sum of the first i elements.
  sums[0] = 0;
  for (int64_t i = 0; i < count; ++i) sums[i + 1] = sums[i] + x[i];
  for (int64_t i = 0; i < count; ++i) {
    const int64_t length = std::min(window, i + 1);
    out[i] = static_cast<float>((sums[i + 1] - sums[i + 1 - length]) / static_cast<double>(length));
  }
}
