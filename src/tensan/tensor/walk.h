// Moving elements between two strided layouts.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "tensan/tensor/dtype.h"
#include "tensan/tensor/shape.h"

namespace tensan::internal {

// Nested loops that pair each element of a source with one of a target. The two must not overlap.
class Walk {
 public:
  // Steps are in elements, and may be zero or negative.
  struct Axis {
    int64_t extent;
    int64_t from_step;
    int64_t to_step;
  };

  Walk() {}  // Walks one element. Not `= default`: `Walk()` would then zero all of `axes_`.
  Walk(const Shape& shape, const Strides& from, const Strides& to);

  // A walk from a strided source to a dense, row-major target.
  static Walk gathering(const Shape& shape, const Strides& from) {
    return {shape, from, shape.dense_strides()};
  }

  // Adds a loop inside the others. The number of elements must fit in int64_t.
  Walk& add(Axis axis);

  Walk backwards() const;  // From the target to the source.
  int64_t size() const { return size_; }

  // The innermost loop, after adjacent loops have been merged where possible.
  Axis inner() const { return count_ > 0 ? axes_[count_ - 1] : Axis{1, 1, 1}; }

  // Where element `index` of the walk is in the source and in the target.
  std::array<int64_t, 2> offsets_of(int64_t index) const;

  // Whether both sides are walked in order, without gaps.
  bool is_dense() const {
    return size_ == 0 || (count_ <= 1 && inner().from_step == 1 && inner().to_step == 1);
  }

  void copy(const std::byte* from, std::byte* to, size_t element_bytes) const;
  void copy_in_parallel(const std::byte* from, std::byte* to, size_t element_bytes) const;

  // Copies the source's elements [first, last) of the walk to the start of a dense array.
  void gather(const std::byte* from, int64_t first, int64_t last, std::byte* dense,
              size_t element_bytes) const;

  // The reverse of gather(): copies or adds a dense array to those elements of the source.
  void scatter(const std::byte* dense, int64_t first, int64_t last, std::byte* source, DType dtype,
               bool adds) const;

  // Adds instead of copying, in order, so the target may repeat elements.
  void accumulate(DType dtype, const std::byte* from, std::byte* to) const;

 private:
  template <class Run>
  void for_each_run(int64_t first, int64_t last, const Run& run) const;
  void copy_tiled(const std::byte* from, std::byte* to, size_t element_bytes, bool parallel) const;
  void copy_plain(const std::byte* from, std::byte* to, size_t element_bytes, bool parallel) const;

  // Only axes of extent 2 or more are kept, so more than 64 would overflow `size_`.
  std::array<Axis, 64> axes_;
  size_t count_ = 0;
  int64_t size_ = 1;
};

}  // namespace tensan::internal
