// The outcome of an entry's formulas for one call.
#pragma once

#include <array>
#include <cstdint>

#include "tensan/contracts/contract.h"

namespace tensan::contracts {

// Stands for "no limit": larger than any size that memory can hold. Values are clamped to it, so
// that no formula overflows.
inline constexpr int64_t kAll = int64_t{1} << 56;

// The elements (i, j) of a matrix for which -above <= i - j <= below. A vector has one column.
struct MatrixRegion {
  int64_t rows;
  int64_t columns;
  int64_t below;
  int64_t above;
  int64_t height;     // The least leading dimension.
  int64_t diagonal;   // In band storage, the row that holds the diagonal; otherwise -1.
  int64_t skipped;    // Columns, or elements of a vector, that are passed over at the start.
  int64_t last_rows;  // A further limit on the last column.
  bool is_whole;      // True if the limits above exclude no element.
};

struct Need {
  // The range of an integer, or of the elements of an array that `has_values`.
  int64_t least;
  int64_t most;
  MatrixRegion shape;
  MatrixRegion finite;  // The part that `must_be_finite`.
};

// Each mask has a bit for each argument. Only the fields that an argument's role needs are set.
struct Evaluation {
  // The scalar arguments. Letters are in upper case. A floating-point number is stored as 0 or 1 if
  // it has that value, and otherwise as 2.
  std::array<int64_t, kMostArguments> values;
  bool is_complex;
  bool is_row_major;
  bool has_returned;  // Whether `values` has the results that size other arguments.

  bool is_query;
  uint64_t illegal;
  uint64_t referenced;
  uint64_t written;
  uint64_t unsure;  // Arrays that may be only partly touched, depending on the data or library.
  std::array<int64_t, kMostArguments> extents;  // -1 if a Footprint must compute it.
  std::array<Need, kMostArguments> needs;
};

constexpr uint64_t bit(size_t argument) { return uint64_t{1} << argument; }

}  // namespace tensan::contracts
