// Calls a LAPACKE routine after checking the arguments against its contract.
#pragma once

#include <algorithm>
#include <array>
#include <complex>
#include <optional>
#include <span>
#include <type_traits>

#include "tensan/contracts/contract.h"
#include "tensan/diag/fork_gate.h"
#include "tensan/diag/tsan.h"
#include "tensan/lapack/types.h"

// LAPACKE's way of being told which complex types to use.
#define lapack_complex_float std::complex<float>    // NOLINT(readability-identifier-naming)
#define lapack_complex_double std::complex<double>  // NOLINT(readability-identifier-naming)
#include <lapacke.h>

namespace tensan::lapack::detail {

static_assert(std::is_same_v<Int, lapack_int>);

using contracts::Count;
using contracts::Precision;

template <Scalar T>
inline constexpr Precision kPrecision =
    std::is_same_v<Real<T>, float>
        ? (kIsComplex<T> ? Precision::kComplexFloat : Precision::kFloat)
        : (kIsComplex<T> ? Precision::kComplexDouble : Precision::kDouble);

// Held while inside the library. It keeps fork() out, which would hang there, and keeps OpenBLAS
// within the engine's thread budget.
class LibraryScope {
 public:
  LibraryScope();
  LibraryScope(const LibraryScope&) = delete;
  LibraryScope& operator=(const LibraryScope&) = delete;
  ~LibraryScope();

 private:
  const internal::HiddenFromTsan hidden_;  // OpenBLAS takes a lock for its buffers.
  int openmp_threads_ = 0;                 // To restore, if not 0.
  std::optional<internal::ForkGate::Pass> pass_;
};

// One argument: a scalar's value, or an array's length and start.
struct Value {
  Count count;
  const void* start = nullptr;
};

// These throw Error if the call breaks its contract.
void check_call(contracts::Call& call, std::span<const Value> values);
void check_info(const contracts::Call& call,
                Int info);  // A positive one is the caller's to explain.

// Gives the named integers their least values. Throws Error if the other scalars are illegal, or
// call for more than LAPACK can count.
void choose_least(contracts::Call& call, std::initializer_list<std::string_view> names);

template <class Letter>
  requires std::is_enum_v<Letter>
Value value_of(Letter letter) {
  return {static_cast<unsigned char>(letter)};
}
template <Scalar T>
Value value_of(T /*number*/) {
  return {0};
}
inline Value value_of(int64_t integer) { return {integer}; }
template <class E>
Value value_of(std::span<E> array) {
  return {array.size(), array.data()};
}

template <class Letter>
  requires std::is_enum_v<Letter>
char lower(Letter letter) {
  return static_cast<char>(letter);
}
template <Scalar T>
T lower(T number) {
  return number;
}
inline Int lower(int64_t checked) { return static_cast<Int>(checked); }
template <class E>
E* lower(std::span<E> array) {
  return array.data();
}

template <class Element, class Arg>
constexpr bool is_array_of(contracts::Use use) {
  return use == contracts::Use::kRead ? std::is_same_v<Arg, std::span<const Element>>
                                      : std::is_same_v<Arg, std::span<Element>>;
}

template <Scalar T, class Arg>
constexpr bool has_type_of(const contracts::Argument& argument) {
  using contracts::Element;
  if (argument.role == contracts::Role::kLetter) return std::is_enum_v<Arg>;
  if (argument.role == contracts::Role::kInteger) return std::is_same_v<Arg, int64_t>;
  if (argument.role == contracts::Role::kNumber) return std::is_same_v<Arg, T>;
  if (argument.element == Element::kScalar) return is_array_of<T, Arg>(argument.use);
  if (argument.element == Element::kReal) return is_array_of<Real<T>, Arg>(argument.use);
  return is_array_of<Int, Arg>(argument.use);
}

template <Scalar T, class... Args>
constexpr bool has_signature_of(const contracts::Contract& contract) {
  const std::array checks = {&has_type_of<T, Args>...};
  size_t next = 0;
  for (const contracts::Argument& argument : contract.arguments) {
    if (!argument.exists_in(kPrecision<T>)) continue;
    if (next == checks.size() || !checks[next](argument)) return false;
    ++next;
  }
  return next == checks.size();
}

// A longer workspace than LAPACK can count is not an error; the rest goes unused.
template <class T>
int64_t usable_length(std::span<T> work) {
  return static_cast<int64_t>(std::min<Count>(work.size(), contracts::kLargestInteger));
}

// The one of a routine's four versions that is for T.
template <Scalar T, class S, class D, class C, class Z>
constexpr auto pick(S s, D d, C c, Z z) {
  if constexpr (kPrecision<T> == Precision::kFloat) return s;
  if constexpr (kPrecision<T> == Precision::kDouble) return d;
  if constexpr (kPrecision<T> == Precision::kComplexFloat) return c;
  if constexpr (kPrecision<T> == Precision::kComplexDouble) return z;
}

// Throws Error if an iterative routine's `info` says that it gave up.
void expect_convergence(const contracts::Contract& contract, Precision precision, Int info);

// Returns `info`, which is not negative.
template <const contracts::Contract& kContract, Scalar T, class Routine, class... Args>
Int checked_call(Routine routine, Args... args) {
  static_assert(has_signature_of<T, Args...>(kContract));
  contracts::Call call(kContract, kPrecision<T>);
  check_call(call, std::array{value_of(args)...});
  Int info = 0;
  {
    const LibraryScope scope;
    info = routine(LAPACK_COL_MAJOR, lower(args)...);
  }
  check_info(call, info);
  return info;
}

}  // namespace tensan::lapack::detail
