#include "tensan/tensor/tensor_view.h"

#include "tensan/diag/fail.h"

namespace tensan {

size_t TensorSpec::size_bytes() const {
  int64_t size = 0;
  if (__builtin_mul_overflow(shape.element_count(), element_bytes(dtype), &size)) {
    internal::fail("the size in bytes of {} overflows", to_string(*this));
  }
  return static_cast<size_t>(size);
}

std::string to_string(const TensorSpec& spec) {
  return std::string(to_string(spec.dtype)) + to_string(spec.shape);
}

void internal::check_element_type(DType actual, DType requested) {
  if (actual != requested) {
    fail("the elements are {}, but were accessed as {}", to_string(actual), to_string(requested));
  }
}

}  // namespace tensan
