// Reads and writes an operand a stretch at a time, in any dtype and whatever its strides, so that a
// kernel needs no converted or dense copy of it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "tensan/ops/support/shapes.h"
#include "tensan/tensor/walk.h"

namespace tensan::internal {

// Half-open.
struct Interval {
  int64_t first;
  int64_t last;

  int64_t size() const { return last - first; }
};

inline InputView as_input(const OutputView& view) {
  return {TensorSpec(view), view.data, view.strides};
}

Strides strides_of(const InputView& view);

// A walk from a view to a dense array in which `last_axes` have been moved to the end.
Walk moving_last(const InputView& view, AxisSet last_axes);

// The elements are numbered in row-major order, once `last_axes` have been moved to the end.
class Elements {
 public:
  explicit Elements(const InputView& view, AxisSet last_axes = 0);
  explicit Elements(const OutputView& view, AxisSet last_axes = 0);
  Elements(const InputView& view, const Shape& broadcast_to);

  DType dtype() const { return dtype_; }
  bool is_dense() const { return is_dense_; }

  // Whether the elements already are a dense array of that dtype.
  bool is_direct(DType dtype) const { return is_dense_ && dtype == dtype_; }

  // Whether this is an output with a stride of 0. Writes to it accumulate, so only one
  // thread may write.
  bool adds() const { return adds_; }

  std::byte* at(int64_t index) const {
    return data_ + ((is_dense_ ? index : walk_.offsets_of(index)[0]) * width_);
  }

  // Reads one index. The dtype must be int32 or int64.
  int64_t index_at(int64_t index) const {
    return dtype_ == DType::kInt32 ? *reinterpret_cast<const int32_t*>(at(index))
                                   : *reinterpret_cast<const int64_t*>(at(index));
  }

  // As read(), without conversion.
  void copy(int64_t first, int64_t count, std::byte* to) const {
    if (!is_dense_) return read(first, count, dtype_, to);
    std::memcpy(to, at(first), static_cast<size_t>(count * width_));
  }

  // Both convert as `cast` does.
  void read(int64_t first, int64_t count, DType dtype, void* to) const;
  void write(int64_t first, int64_t count, DType dtype, const void* from) const;

 private:
  std::byte* data_;
  DType dtype_;
  int64_t width_ = static_cast<int64_t>(element_bytes(dtype_));
  Walk walk_;
  bool is_dense_ = walk_.is_dense();
  bool adds_ = false;
};

inline constexpr int64_t kBlockLength = 1024;

// Calls visitor(first, count) for stretches of at most kBlockLength.
template <class Visitor>
void for_each_block(int64_t first, int64_t count, const Visitor& visitor) {
  for (; count > kBlockLength; first += kBlockLength, count -= kBlockLength)
    visitor(first, kBlockLength);
  if (count > 0) visitor(first, count);
}

// One thread's access to up to kBlockLength elements as T. It copies only if it must.
template <class T>
class Block {
 public:
  explicit Block(const Elements& elements) : elements_(elements) {}

  const T* read(int64_t first, int64_t count) {
    if (!is_direct_) elements_.read(first, count, kDTypeOf<T>, buffer_.data());
    return place(first);
  }

  // Calls fill(T* elements), and stores what that writes.
  template <class Fill>
  void write(int64_t first, int64_t count, const Fill& fill) {
    fill(place(first));
    if (!is_direct_) elements_.write(first, count, kDTypeOf<T>, buffer_.data());
  }

 private:
  T* place(int64_t first) {
    return reinterpret_cast<T*>(is_direct_ ? elements_.at(first) : buffer_.data());
  }

  const Elements& elements_;
  const bool is_direct_ = elements_.is_direct(kDTypeOf<T>);
  alignas(T) std::array<std::byte, kBlockLength * sizeof(T)> buffer_;
};

// Converts a whole tensor, in parallel.
void convert_all(const InputView& from, const OutputView& to);

}  // namespace tensan::internal
