// The memory that a routine may touch through one argument.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "tensan/contracts/evaluation.h"

namespace tensan::contracts {

enum class StorageFormat : uint8_t {
  kColumns,
  kRows,
  kRowsOfBandArray,  // LAPACKE's row-major band matrix: LAPACK's array, transposed.
  kStrided,
};

// Equally spaced lines (columns, rows or vector elements), each with one contiguous run of
// elements. The runs are in order of address.
class Footprint {
 public:
  // In elements from the argument's address.
  struct Run {
    int64_t begin;
    int64_t end;
  };

  Footprint(const MatrixRegion& shape, StorageFormat storage, int64_t spacing);

  bool empty() const { return first_ >= last_; }
  int64_t first_line() const { return first_; }
  int64_t end_line() const { return last_; }
  int64_t step() const { return step_; }

  Run run(int64_t line) const {
    const int64_t origin = base_ + (line * step_);
    const int64_t ceiling = line + 1 == last_ ? last_ceiling_ : ceiling_;
    return {origin + std::max(floor_, (slope_ * line) + low_),
            origin + std::min(ceiling, (slope_ * line) + high_)};
  }

  // How many elements the array must have. If that is kAll, run() would overflow.
  int64_t extent() const { return extent_; }

  // A range that would contain every run, if all were shifted to the first line.
  Run outline() const {
    return {base_ + (first_ * step_) + floor_, base_ + (first_ * step_) + ceiling_};
  }

 private:
  void keep_lines_with_elements();

  int64_t first_;
  int64_t last_;
  int64_t base_;
  int64_t step_;
  // Line l has the elements from slope * l + low to slope * l + high, within floor and ceiling.
  int64_t slope_;
  int64_t low_;
  int64_t high_;
  int64_t floor_;
  int64_t ceiling_;
  int64_t last_ceiling_;
  int64_t extent_;
};

// A footprint at an address.
struct Placed {
  Footprint footprint;
  uintptr_t address;
  size_t element_bytes;
};

// The lowest address that both touch, or 0.
uintptr_t first_shared_address(const Placed& a, const Placed& b);

}  // namespace tensan::contracts
