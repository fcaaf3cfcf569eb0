#pragma once

#include "tensan/ops/support/kernel.h"
#include "tensan/ops/support/plain.h"

namespace tensan::internal {

enum class OutOfRange : uint8_t {
  kRefuse,
  kCountBack,  // From -extent on, a negative index counts from the end. Others are refused.
  kWrap,
  kClip,
};

// Indices that are all from 0 to `extent` - 1. Throws Error for the first that cannot be made so.
class Indices {
 public:
  Indices(const InputView& view, const char* name, int64_t extent, OutOfRange rule);

  int64_t size() const { return size_; }
  int64_t operator[](int64_t i) const {
    const int64_t place = elements_.index_at(i);
    return place >= 0 && place < extent_ ? place : brought_in_range(place);
  }

 private:
  // Negative if the rule refuses it.
  int64_t brought_in_range(int64_t place) const;

  int64_t size_;
  Elements elements_;
  int64_t extent_;
  OutOfRange rule_;
};

// Both operators put one slice of `rows` into `old` for each of at most one axis of indices.
Specs infer_slice_update(InputSpecs inputs, int64_t axis, const char* old_name,
                         const char* rows_name);

void add_index_copy(OpList& list);
void add_index_add(OpList& list);
void add_take_ops(OpList& list);
void add_place_ops(OpList& list);

}  // namespace tensan::internal
