#include "tensan/contracts/footprint.h"

#include <cstdlib>

namespace tensan::contracts {
namespace {

struct Bytes {
  int64_t begin;
  int64_t end;
};

Bytes bytes_of(const Placed& array, Footprint::Run run) {
  const auto address = static_cast<int64_t>(array.address);
  const auto size = static_cast<int64_t>(array.element_bytes);
  return {address + (run.begin * size), address + (run.end * size)};
}

int64_t step_bytes(const Placed& array) {
  return array.footprint.step() * static_cast<int64_t>(array.element_bytes);
}

// Whether `a` and `b` are blocks of one matrix with no row in common, such as two
// rows being swapped.
bool use_different_rows(const Placed& a, const Placed& b) {
  const int64_t step = step_bytes(a);
  if (step == 0 || step != step_bytes(b)) return false;
  const Bytes x = bytes_of(a, a.footprint.outline());
  const Bytes y = bytes_of(b, b.footprint.outline());
  const int64_t shift = (((y.begin - x.begin) % step) + step) % step;
  return x.end - x.begin <= shift && y.end - y.begin <= step - shift;
}

}  // namespace

Footprint::Footprint(const MatrixRegion& shape, StorageFormat storage, int64_t spacing)
    : first_(shape.skipped),
      last_(shape.columns),
      base_(0),
      step_(std::max<int64_t>(spacing, 0)),
      slope_(1),
      low_(-shape.above),
      high_(shape.below + 1),
      floor_(0),
      ceiling_(shape.rows),
      last_ceiling_(shape.last_rows) {
  const bool is_band = shape.diagonal >= 0;
  if (storage == StorageFormat::kStrided) {
    first_ = 0;
    last_ = spacing == 0 ? std::min<int64_t>(shape.rows, 1) : shape.rows;
    base_ = shape.skipped;
    step_ = std::abs(spacing);
    ceiling_ = 1;
  } else if (storage == StorageFormat::kRowsOfBandArray && is_band) {
    first_ = shape.diagonal - shape.above;
    last_ = shape.diagonal + shape.below + 1;
    slope_ = -1;
    low_ = shape.diagonal;
    high_ = shape.diagonal + shape.rows;
    ceiling_ = shape.columns;
  } else if (storage != StorageFormat::kColumns) {
    first_ = 0;
    last_ = shape.rows;
    low_ = -shape.below;
    high_ = shape.above + 1;
    floor_ = shape.skipped;
    ceiling_ = shape.columns;
    last_ceiling_ = kAll;
    base_ = is_band ? shape.height - 1 - shape.diagonal : 0;
  } else if (is_band) {
    base_ = shape.diagonal;
  }
  // In band storage each line starts one element further along the matrix.
  if (is_band && slope_ > 0) step_ = std::max<int64_t>(step_ - 1, 0);
  last_ceiling_ = std::min(last_ceiling_, ceiling_);
  keep_lines_with_elements();

  int64_t span = 0;
  const bool too_large = __builtin_mul_overflow(last_, step_, &span) || span > kAll;
  extent_ = empty() ? 0 : (too_large ? kAll : std::min(run(last_ - 1).end, kAll));
}

void Footprint::keep_lines_with_elements() {
  if (low_ >= high_ || floor_ >= ceiling_) {
    last_ = first_;
  } else if (slope_ > 0) {
    first_ = std::max(first_, floor_ - high_ + 1);
    last_ = std::min(last_, ceiling_ - low_);
  } else {
    first_ = std::max(first_, low_ - ceiling_ + 1);
    last_ = std::min(last_, high_ - floor_);
  }
}

uintptr_t first_shared_address(const Placed& a, const Placed& b) {
  if (a.footprint.extent() == kAll || b.footprint.extent() == kAll) return 0;
  if (use_different_rows(a, b)) return 0;
  int64_t i = a.footprint.first_line();
  int64_t j = b.footprint.first_line();
  while (i < a.footprint.end_line() && j < b.footprint.end_line()) {
    const Bytes x = bytes_of(a, a.footprint.run(i));
    const Bytes y = bytes_of(b, b.footprint.run(j));
    if (x.begin < y.end && y.begin < x.end)
      return static_cast<uintptr_t>(std::max(x.begin, y.begin));
    ++(x.end <= y.begin ? i : j);
  }
  return 0;
}

}  // namespace tensan::contracts
