#include "tensan/ops/indexing/family.h"

namespace tensan::internal {

Indices::Indices(const InputView& view, const char* name, int64_t extent, OutOfRange rule)
    : size_(count_of(view)), places_("indices", size_) {
  convert(view.dtype, view.data, DType::kInt64, places_.data(), size_);
  for (int64_t i = 0; i < size_; ++i) {
    int64_t& place = places_[i];
    if (place >= 0 && place < extent) continue;
    if (rule == OutOfRange::kCountBack && place < 0 && place >= -extent) {
      place += extent;
    } else if (rule == OutOfRange::kWrap && extent > 0) {
      place %= extent;
      if (place < 0) place += extent;
    } else if (rule == OutOfRange::kClip && extent > 0) {
      place = std::clamp<int64_t>(place, 0, extent - 1);
    } else {
      fail("{}[{}] is {}, which is out of range for an extent of {}", name, i, place, extent);
    }
  }
}

Specs infer_slice_update(InputSpecs inputs, int64_t axis, const char* old_name,
                         const char* rows_name) {
  expect_rank(inputs[0], old_name, 1);
  expect_rank(inputs[1], "index", 0, 1);
  const Shape& shape = inputs[0].shape;
  expect_shape(inputs[2], rows_name, shape.with(axis_position(shape, axis), count_of(inputs[1])));
  return {inputs[0]};
}

void add_indexing_ops(OpList& list) {
  add_index_copy(list);
  add_index_add(list);
  add_take_ops(list);
  add_place_ops(list);
}

}  // namespace tensan::internal
