// The functions that the formulas in table/ may use, and helpers for the code generated from them.
#pragma once

#include <bit>

#include "tensan/contracts/evaluation.h"

namespace tensan::contracts::formulas {

__extension__ using Count = __int128;

// The arguments are `auto` because formulas that multiply use Count, and all others use
// the faster int64_t.
constexpr auto min(auto a, auto b) { return a < b ? a : b; }
constexpr auto max(auto a, auto b) { return a < b ? b : a; }
constexpr auto min(auto a, auto b, auto c, auto d) { return min(min(a, b), min(c, d)); }
constexpr auto max(auto a, auto b, auto c) { return max(max(a, b), c); }

constexpr int64_t narrow(Count count) {
  const auto low = static_cast<int64_t>(count);
  if (low == count) return low;
  return count < 0 ? -kAll : kAll;
}

// Shapes.

constexpr MatrixRegion part(Count rows, Count columns, Count below, Count above) {
  return {narrow(rows), narrow(columns), narrow(below), narrow(above), narrow(rows), -1, 0, kAll,
          false};
}
constexpr MatrixRegion matrix(Count rows, Count columns) {
  MatrixRegion shape = part(rows, columns, kAll, kAll);
  shape.is_whole = true;
  return shape;
}
constexpr MatrixRegion vector(Count length) { return matrix(length, 1); }

// Any letter but 'U' and 'L' gives the whole matrix.
constexpr MatrixRegion trapezoid(Count uplo, Count rows, Count columns) {
  return part(rows, columns, uplo == 'U' ? 0 : kAll, uplo == 'L' ? 0 : kAll);
}

// A unit diagonal is not stored.
constexpr MatrixRegion triangle(Count uplo, Count n, Count diag = 'N') {
  const Count other_side = diag == 'U' ? -1 : 0;
  return uplo == 'U' ? part(n, n, other_side, kAll) : part(n, n, kAll, other_side);
}
constexpr MatrixRegion packed(Count n, Count diag = 'N') {
  return vector((n * (n + 1) / 2) - (diag == 'U' ? 1 : 0));
}

// The real Schur form has 2x2 blocks on its diagonal.
constexpr MatrixRegion schur(Count n, bool is_complex) {
  return part(n, n, is_complex ? 0 : 1, kAll);
}

constexpr MatrixRegion band(Count rows, Count columns, Count below, Count above) {
  MatrixRegion shape = part(rows, columns, below, above);
  shape.height = narrow(below + above + 1);
  shape.diagonal = shape.above;
  return shape;
}
constexpr MatrixRegion half_band(Count uplo, Count n, Count width, Count diag = 'N') {
  MatrixRegion shape = uplo == 'U' ? band(n, n, 0, width) : band(n, n, width, 0);
  if (diag == 'U') (uplo == 'U' ? shape.below : shape.above) = -1;
  return shape;
}
constexpr MatrixRegion lower_in_storage(MatrixRegion banded, Count unused_rows) {
  banded.height += narrow(unused_rows);
  banded.diagonal += narrow(unused_rows);
  return banded;
}

// Upper triangles of order `block`, side by side.
constexpr MatrixRegion block_factors(Count block, Count columns) {
  MatrixRegion shape = part(block, columns, kAll, kAll);
  if (block > 0) shape.last_rows = narrow(((columns - 1) % block) + 1);
  return shape;
}
constexpr MatrixRegion last_columns(Count rows, Count columns, Count used) {
  MatrixRegion shape = part(rows, columns, kAll, kAll);
  shape.skipped = narrow(columns - used);
  return shape;
}
constexpr MatrixRegion starting_at(Count skipped, Count length) {
  MatrixRegion shape = part(length, 1, kAll, kAll);
  shape.skipped = narrow(skipped);
  return shape;
}

// Sizes that follow from LAPACK's algorithms, given the settings of the reference ILAENV.

// The largest problem that divide and conquer does not divide.
inline constexpr Count kLeaf = 25;

constexpr Count ceil_log2(Count n) {
  return n <= 1 ? 0 : std::bit_width(static_cast<uint64_t>(n - 1));
}
constexpr Count tree_levels(Count n) {
  const Count leaves = n / (kLeaf + 1);
  return leaves > 0 ? ceil_log2(leaves + 1) : (n > (kLeaf + 1) / 2 ? 1 : 0);
}

// The length of the longer side from which ?gesvd and its relatives begin with a QR factorisation.
constexpr Count qr_threshold(Count shorter) {
  return static_cast<int64_t>(static_cast<float>(narrow(shorter)) * 1.6F);
}

// The reals needed for the off-diagonal and for ?bdsqr's rotations.
constexpr Count bidiagonal_qr_reals(Count n) { return n <= 1 ? 0 : n + (4 * (n - 1)); }

// How many eigenvalues a search is sure to find.
constexpr Count in_range(Count range, Count n, Count il, Count iu) {
  return range == 'A' ? n : (range == 'I' ? iu - il + 1 : 0);
}

// How many integers ?stebz uses, of the 3n that it documents. The rest are for a blocked search
// that is never chosen.
constexpr Count bisection_integers(Count range, Count n, Count il, Count iu) {
  return n <= 1 ? 0 : max(2 * n, range == 'I' && iu - il + 1 < n ? 6 : 0);
}

// For the generated code.

// The masks are built outside the Evaluation, so that they can stay in registers.
struct Masks {
  void require(size_t index, bool legal) { illegal |= legal ? 0 : bit(index); }
  void use(size_t index, bool is_referenced, bool is_written) {
    referenced |= is_referenced ? bit(index) : 0;
    written |= is_referenced && is_written ? bit(index) : 0;
  }
  void doubt(size_t index, bool is_unsure) { unsure |= is_unsure ? bit(index) : 0; }
  void store(Evaluation& call) const {
    call.illegal = illegal;
    call.referenced = referenced;
    call.written = written;
    call.unsure = unsure;
  }

  uint64_t illegal = 0;
  uint64_t referenced = 0;
  uint64_t written = 0;
  uint64_t unsure = 0;
};

inline void set_range(Evaluation& call, size_t index, Count least, Count most) {
  call.needs[index].least = narrow(least);
  call.needs[index].most = narrow(most);
}
inline bool is_in_range(const Evaluation& call, size_t index) {
  const int64_t value = call.values[index];
  return value >= call.needs[index].least && value <= call.needs[index].most;
}

// The fast path for an array's extent, for the usual case of a whole matrix of plausible size.
// Returns -1 for any other shape.
constexpr int64_t plain_extent(const MatrixRegion& shape, int64_t step, bool by_rows) {
  constexpr uint64_t kPlausible = uint64_t{1} << 27;
  const int64_t lines = by_rows ? shape.rows : shape.columns;
  const int64_t length = by_rows ? shape.columns : shape.rows;
  const bool is_plain =
      shape.is_whole && static_cast<uint64_t>((lines - 1) | (length - 1) | step) < kPlausible;
  return is_plain ? ((lines - 1) * step) + length : -1;
}

// For a routine that validates nothing, a leading dimension is wrong only if columns overlap.
constexpr Count least_harmless_leading(const MatrixRegion& shape) {
  if (shape.columns <= 1 || shape.rows <= 0) return -kAll;
  return shape.diagonal >= 0 ? shape.height : min(shape.rows, Count{shape.columns} + shape.below);
}

}  // namespace tensan::contracts::formulas
