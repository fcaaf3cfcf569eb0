#include "tensan/tensor/tensor_view.h"

#include <cstring>

#include "tensan/diag/fail.h"

namespace tensan {
namespace {

template <size_t kElementBytes>
void copy_axes(std::span<const int64_t> extents, const std::byte* from, const int64_t* from_strides,
               std::byte* to, const int64_t* to_strides) {
  if (extents.empty()) {
    std::memcpy(to, from, kElementBytes);
    return;
  }
  if (extents.size() == 1 && *from_strides == 1 && *to_strides == 1) {
    std::memcpy(to, from, static_cast<size_t>(extents[0]) * kElementBytes);
    return;
  }
  constexpr auto kStep = static_cast<int64_t>(kElementBytes);
  for (int64_t i = 0; i < extents[0]; ++i) {
    const std::byte* source = from + (i * *from_strides * kStep);
    std::byte* target = to + (i * *to_strides * kStep);
    if (extents.size() == 1) {
      std::memcpy(target, source, kElementBytes);
    } else {
      copy_axes<kElementBytes>(extents.subspan(1), source, from_strides + 1, target,
                               to_strides + 1);
    }
  }
}

}  // namespace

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

void internal::copy_strided(const TensorSpec& spec, const std::byte* from,
                            const Strides& from_strides, std::byte* to, const Strides& to_strides) {
  if (spec.shape.element_count() == 0) return;
  visit(spec.dtype, [&]<class T> {
    copy_axes<sizeof(T)>(spec.shape.extents(), from, from_strides.data(), to, to_strides.data());
  });
}

}  // namespace tensan
