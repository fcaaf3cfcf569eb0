#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "tensan/tensor/dtype.h"
#include "tensan/tensor/shape.h"

namespace tensan {

struct TensorSpec {
  DType dtype;
  Shape shape;
  bool present = true;  // False for an optional input that was left out, which has no elements.

  // Throws Error if it overflows.
  size_t size_bytes() const;

  friend bool operator==(const TensorSpec&, const TensorSpec&) = default;
};

// "float32(2, 3)".
std::string to_string(const TensorSpec& spec);

namespace internal {
void check_element_type(DType actual, DType requested);
}

// Borrowed elements in row-major order, without gaps: what a kernel reads and writes.
template <class Byte>
struct BasicTensorView : TensorSpec {
  Byte* data = nullptr;

  // Always null (dense) in a user's kernel. Built-in kernels may get strided or broadcast views.
  const int64_t* strides = nullptr;

  std::span<Byte> bytes() const { return {data, size_bytes()}; }

  // Throws Error unless T is the dtype's type.
  template <class T>
  auto elements() const {
    using Element = std::conditional_t<std::is_const_v<Byte>, const T, T>;
    internal::check_element_type(dtype, kDTypeOf<T>);
    return std::span(reinterpret_cast<Element*>(data), static_cast<size_t>(shape.element_count()));
  }
};

using InputView = BasicTensorView<const std::byte>;
using OutputView = BasicTensorView<std::byte>;

}  // namespace tensan
