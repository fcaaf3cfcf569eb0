// The parts of the contract table that guide trials: `sample` clauses and `untried` lines.
#pragma once

#include <complex>
#include <cstdint>
#include <optional>

#include "tensan/contracts/call.h"

namespace tensan::fuzz {

using Number = std::complex<double>;

// One element of an argument, as a `sample` formula sees it.
struct Cell {
  int64_t i = 0;  // The row of a matrix, or the place in a vector, from 0.
  int64_t j = 0;
  Number usual = 0;  // What it would hold without the clause.
  Number noise = 0;  // Each part is between -1 and 1.
  int64_t any = 0;   // From 0 to 1023.
  int64_t seed = 0;  // Not negative, and the same for all arguments of a trial.
};

// Nothing if the argument has no `sample` clause.
std::optional<Number> sample(const contracts::Call& call, size_t argument, const Cell& cell);

// Whether the reference libraries are known to mishandle the call, so that it proves nothing.
bool is_untried(const contracts::Call& call);

// Whether rows i and i + 1 of n form a 2x2 block, in the pivots and the Schur forms of a trial.
bool starts_block(int64_t seed, int64_t i, int64_t n);

// An element of a Schur form of order n, or of the triangular matrix that is paired with one.
Number schur_element(const Cell& cell, int64_t n, bool is_complex, bool is_second_of_pair);

}  // namespace tensan::fuzz
