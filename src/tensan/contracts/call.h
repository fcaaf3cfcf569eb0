// One call of a routine, and the result of evaluating its contract.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <string>
#include <string_view>

#include "tensan/contracts/evaluation.h"
#include "tensan/contracts/footprint.h"
#include "tensan/contracts/signature.h"

namespace tensan::contracts {

// Iterates over the indices of the arguments in a bit mask.
class Each {
 public:
  explicit Each(uint64_t mask) : mask_(mask) {}

  Each begin() const { return *this; }
  static Each end() { return Each(0); }
  size_t operator*() const { return static_cast<size_t>(std::countr_zero(mask_)); }
  void operator++() { mask_ ^= bit(**this); }
  bool operator==(const Each&) const = default;

 private:
  uint64_t mask_;
};

// Set the arguments, call evaluate(), and then use the accessors. An argument is identified by its
// index in the contract.
class Call {
 public:
  // Every value starts as 0. The signature must outlive the call.
  explicit Call(const Signature& signature) : signature_(signature) {
    state_.values = {};
    state_.is_complex = is_complex(signature.routine().precision);
    state_.is_row_major = false;
    state_.has_returned = false;
  }

  const Signature& signature() const { return signature_; }
  const Argument& argument(size_t index) const { return signature_.contract().arguments[index]; }

  // kNoArgument if the contract has none of that name.
  size_t index_of(std::string_view name) const;

  void set(size_t index, int64_t value) { state_.values[index] = std::clamp(value, -kAll, kAll); }
  void set_address(size_t index, const void* address) { addresses_[index] = address; }
  void set_row_major(bool row_major) { state_.is_row_major = row_major; }

  // Reads the output integers on which the sizes of other arguments depend. Returns whether
  // there are any.
  bool take_results();

  void evaluate() {
    signature_.contract().evaluate(state_);
    if (state_.is_row_major) require_row_major_leading_dimensions();
  }

  const Evaluation& evaluation() const { return state_; }
  int64_t value(size_t index) const { return state_.values[index]; }
  const void* address(size_t index) const { return addresses_[index]; }
  const Need& need(size_t index) const { return state_.needs[index]; }
  bool is_row_major() const { return state_.is_row_major; }
  bool has_returned() const { return state_.has_returned; }
  bool is_query() const { return state_.is_query; }

  uint64_t illegal() const { return state_.illegal & signature_.passed(); }
  uint64_t referenced() const { return state_.referenced & signature_.passed(); }
  uint64_t written() const { return state_.written & signature_.passed(); }
  uint64_t unsure() const { return state_.unsure & signature_.passed(); }

  // These require legal scalar arguments, and `index` must be that of an array or a result.
  Footprint footprint(size_t index) const { return footprint(index, need(index).shape); }
  [[gnu::noinline]] Footprint footprint(size_t index, const MatrixRegion& shape) const;
  int64_t extent(size_t index) const {
    if ((state_.referenced & bit(index)) == 0) return 0;
    return state_.extents[index] >= 0 ? state_.extents[index] : footprint(index).extent();
  }

  // An element of an array of integers or logicals.
  int64_t integer_at(size_t index, int64_t offset) const;

  // "zgesdd", "cblas_dgemm" or "LAPACKE_dgels".
  std::string name() const;

  // Writes "jobz='S' m=30 n=30 ...", truncated to fit the buffer. Async-signal-safe.
  std::string_view scalars(std::span<char> buffer) const;
  std::string scalars() const;

 private:
  [[gnu::noinline]] void require_row_major_leading_dimensions();

  const Signature& signature_;
  Evaluation state_;
  std::array<const void*, kMostArguments> addresses_;
};

}  // namespace tensan::contracts
