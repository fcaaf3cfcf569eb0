// An existing kernel, which knows nothing of tensan.
#pragma once

#include <cstdint>

// How many doubles of scratch space `count` elements need.
int64_t moving_average_scratch(int64_t count);

// out[i] is the mean of the last `window` elements up to x[i], or of as many as there are.
void moving_average(const float* x, int64_t count, int64_t window, double* scratch, float* out);
