#include "vendor.h"

void vendor_double_through(float* scratch, const float* x, size_t count, float* out) {
  volatile float* const slot = scratch;
  for (size_t i = 0; i < count; ++i) {
    *slot = x[i];
    out[i] = 2 * *slot;
  }
}

void vendor_double_loading(ptrdiff_t first, ptrdiff_t last, const float* x, ptrdiff_t count,
                           float* out) {
  for (ptrdiff_t i = first; i < last; ++i) {
    const float value = static_cast<const volatile float*>(x)[i];
    if (i >= 0 && i < count) out[i] = 2 * value;
  }
}
