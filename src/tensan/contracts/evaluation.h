// The outcome of an entry's formulas for one call.
#pragma once

#include <array>
#include <cstdint>

#include "tensan/contracts/contract.h"

namespace tensan::contracts {

// Beyond any size that memory can hold. Values are clamped to it, so that no formula overflows.
inline constexpr int64_t kAll = int64_t{1} << 56;

// The elements (i, j) of a matrix for which -above <= i - j <= below. A vector has one column.
struct Shape {
  int64_t rows;
  int64_t columns;
  int64_t below;
  int64_t above;
  int64_t height;     // The least leading dimension.
  int64_t diagonal;   // In band storage, the row that holds the diagonal; otherwise -1.
  int64_t skipped;    // Columns, or elements of a vector, that are passed over at the start.
  int64_t last_rows;  // A further limit on the last column.
  bool is_whole;      // None of those leaves anything out.
};

struct Need {
  // The range of an integer, or of the elements of an array that `has_values`.
  int64_t least;
  int64_t most;
  Shape shape;
  Shape finite;  // The part that `must_be_finite`.
};

// The masks have a bit for each argument. Only what an argument's role calls for is filled in.
struct Evaluation {
  // A letter is in upper case, and a number is 0, 1, or 2 for any other.
  std::array<int64_t, kMostArguments> values;
  bool is_complex;
  bool is_row_major;
  bool has_returned;  // Whether `values` has the results that size other arguments.

  bool is_query;
  uint64_t illegal;
  uint64_t referenced;
  uint64_t written;
  uint64_t unsure;  // Whether all of the extent is touched depends on the data or on the library.
  std::array<int64_t, kMostArguments> extents;  // -1 where it takes a Footprint to tell.
  std::array<Need, kMostArguments> needs;
};

constexpr uint64_t bit(size_t argument) { return uint64_t{1} << argument; }

}  // namespace tensan::contracts
