#pragma once

#include "tensan/ops/support/kernel.h"
#include "tensan/ops/support/plain.h"

namespace tensan::internal {

enum class OutOfRange : uint8_t {
  kRefuse,
  kCountBack,  // -extent to -1 count from the end. Other indices out of range are refused.
  kWrap,
  kClip,
};

// Indices that `rule` maps into [0, extent). Throws Error for the first that it refuses.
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

// The `infer` of index_copy and index_add. The index has rank 0 or 1, and `rows` has one slice for
// each of its elements.
Specs infer_slice_update(InputSpecs inputs, int64_t axis, const char* old_name,
                         const char* rows_name);

void add_index_copy(OpList& list);
void add_index_add(OpList& list);
void add_take_ops(OpList& list);
void add_place_ops(OpList& list);

}  // namespace tensan::internal
