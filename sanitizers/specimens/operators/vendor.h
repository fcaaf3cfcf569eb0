// A shared library that is never instrumented, like a vendor's kernels or a JIT's output.
#pragma once

#include <cstddef>

// out = 2 * x, by way of the float at `scratch`.
void vendor_double_through(float* scratch, const float* x, size_t count, float* out);

// out = 2 * x. It loads the elements from `first` up to `last`, and uses those that x has.
void vendor_double_loading(ptrdiff_t first, ptrdiff_t last, const float* x, ptrdiff_t count,
                           float* out);
