#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tensan/diag/error.h"
#include "tensan/engine/function.h"
#include "tensan/engine/var.h"
#include "tensan/tensor/scalar.h"
#include "tensan/tensor/tensor_view.h"

namespace tensan {

class Engine;
namespace internal {
struct TensorAccess;
}

// A strided view of reference-counted storage. Copies and views share the storage and its engine
// variable. A tensor belongs to the engine that was current when it was made.
//
// Operators return at once, and fill in their outputs later. wait(), to_vector() and copy_to()
// wait for that. data() does not: use it after wait(), or in a task that declares var().
//
// If the operator that writes a tensor fails, every wait for that tensor throws its error.
class Tensor {
 public:
  Tensor() = default;  // Refers to nothing; only defined() may be called.

  Tensor(const Tensor& other) noexcept;
  Tensor(Tensor&& other) noexcept;
  Tensor& operator=(Tensor other) noexcept;
  ~Tensor();

  // The elements are unspecified. `name` appears in reports.
  static Tensor empty(DType dtype, const Shape& shape, std::string name = {});
  static Tensor zeros(DType dtype, const Shape& shape, std::string name = {});

  // `value` is rounded to the dtype; for an integer, towards zero. Throws Error if it is NaN or out
  // of range for an integer dtype.
  static Tensor full(DType dtype, const Shape& shape, Scalar value, std::string name = {});

  // Copies elements given in row-major order.
  static Tensor from_bytes(DType dtype, const Shape& shape, std::span<const std::byte> bytes,
                           std::string name = {});
  template <class T>
  static Tensor from(const Shape& shape, const std::vector<T>& values, std::string name = {});

  // Imports memory in row-major order, without copying. It must stay valid until `release` is
  // called, which happens once no tensor or task uses it.
  static Tensor wrap(DType dtype, const Shape& shape, std::span<std::byte> bytes,
                     Function<> release = {}, std::string name = {});

  bool defined() const { return impl_ != nullptr; }
  const TensorSpec& spec() const;
  DType dtype() const { return spec().dtype; }
  const Shape& shape() const { return spec().shape; }
  const Strides& strides() const;
  bool is_contiguous() const;

  // True of memory that its owner lent through DLPack for reading only, and of views of it.
  // Operators refuse to write to such a tensor. Do not write through its data() either.
  bool is_read_only() const;

  Engine& engine() const;
  Var var() const;

  // Views. Axes and bounds may be negative, and `slice` clamps its bounds, as in Python.
  Tensor slice(Integer axis, Integer start, Integer stop, Integer step = 1) const;
  Tensor permute(const std::vector<int>& axes) const;
  Tensor broadcast_to(const Shape& shape) const;
  Tensor view_as(const Shape& shape) const;  // The tensor must be contiguous.

  // This tensor if it is contiguous; otherwise a copy, made on the engine.
  Tensor contiguous() const;

  void wait() const;

  // Waits for the elements, and copies them out in row-major order.
  void copy_to(std::span<std::byte> bytes) const;
  template <class T>
  std::vector<T> to_vector() const;

  // Waits for the tensor's single element, and returns it. Throws Error unless there is exactly
  // one, or if it is complex.
  double item() const;

  // A pointer to element (0, 0, ...). data() throws Error unless T is the dtype's type.
  std::byte* raw_data() const;
  template <class T>
  T* data() const {
    internal::check_element_type(dtype(), kDTypeOf<T>);
    return reinterpret_cast<T*>(raw_data());
  }

 private:
  friend struct internal::TensorAccess;
  struct Impl;
  explicit Tensor(const Impl& impl);
  const Impl& impl() const;

  std::shared_ptr<const Impl> impl_;
};

// std::vector<bool> has no array of bools to copy, so it goes through one of bytes.
template <class T>
Tensor Tensor::from(const Shape& shape, const std::vector<T>& values, std::string name) {
  if constexpr (std::is_same_v<T, bool>) {
    const std::vector<uint8_t> bytes(values.begin(), values.end());
    return from_bytes(DType::kBool, shape, std::as_bytes(std::span(bytes)), std::move(name));
  } else {
    return from_bytes(kDTypeOf<T>, shape, std::as_bytes(std::span(values)), std::move(name));
  }
}

template <class T>
std::vector<T> Tensor::to_vector() const {
  internal::check_element_type(dtype(), kDTypeOf<T>);
  std::vector<std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>> values(
      static_cast<size_t>(shape().element_count()));
  copy_to(std::as_writable_bytes(std::span(values)));
  if constexpr (std::is_same_v<T, bool>) {
    return {values.begin(), values.end()};
  } else {
    return values;
  }
}

}  // namespace tensan
