#include "tensan/ops/indexing/family.h"

namespace tensan::internal {

Indices::Indices(const InputView& view, const char* name, int64_t extent, OutOfRange rule)
    : size_(count_of(view)), elements_(view), extent_(extent), rule_(rule) {
  for (int64_t i = 0; i < size_; ++i) {
    if ((*this)[i] < 0) {
      fail("{}[{}] is {}, which is out of range for an extent of {}", name, i,
           elements_.index_at(i), extent);
    }
  }
}

int64_t Indices::brought_in_range(int64_t place) const {
  if (extent_ == 0) return -1;
  switch (rule_) {
    case OutOfRange::kCountBack: return place < 0 ? place + extent_ : -1;
    case OutOfRange::kWrap: return (place % extent_) + (place % extent_ < 0 ? extent_ : 0);
    case OutOfRange::kClip: return std::clamp<int64_t>(place, 0, extent_ - 1);
    default: return -1;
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
