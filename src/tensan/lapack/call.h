// Calls a LAPACKE routine after checking the arguments against its contract.
#pragma once

#include <algorithm>
#include <array>
#include <complex>
#include <optional>
#include <span>
#include <string>
#include <type_traits>

#include "tensan/base/sanitizers/tsan.h"
#include "tensan/base/sync/fork_gate.h"
#include "tensan/contracts/call.h"
#include "tensan/contracts/family.h"
#include "tensan/lapack/types.h"

// LAPACKE's way of being told which complex types to use.
#define lapack_complex_float std::complex<float>    // NOLINT(readability-identifier-naming)
#define lapack_complex_double std::complex<double>  // NOLINT(readability-identifier-naming)
#include <lapacke.h>

namespace tensan::lapack::detail {

static_assert(std::is_same_v<Int, lapack_int>);

using contracts::Precision;

template <Scalar T>
inline constexpr Precision kPrecision =
    std::is_same_v<Real<T>, float>
        ? (kIsComplex<T> ? Precision::kComplexFloat : Precision::kFloat)
        : (kIsComplex<T> ? Precision::kComplexDouble : Precision::kDouble);

// Held during each BLAS or LAPACK call. It makes fork() wait, since a fork during a call would
// hang, and it keeps OpenBLAS within the engine's thread budget.
class LibraryScope {
 public:
  LibraryScope();
  LibraryScope(const LibraryScope&) = delete;
  LibraryScope& operator=(const LibraryScope&) = delete;
  ~LibraryScope();

 private:
  const internal::HiddenFromTsan hidden_;  // OpenBLAS takes a lock for its buffers.
  int openmp_threads_ = 0;                 // The thread count to restore, unless 0.
  std::optional<internal::ForkGate::Pass> pass_;
};

// One argument: a scalar's value, or an array's length and start.
struct Value {
  int64_t count;
  const void* start = nullptr;
};

// The scalar arguments of a call, by name, and the sizes that the routine's contract
// derives from them.
class Sizes {
 public:
  Sizes(const contracts::Family& family, Precision precision);

  int64_t& operator[](std::string_view name);

  // The least legal value of an integer argument, or the least length of an array argument.
  int64_t least(std::string_view name) const;

  // Gives the named integers their least values. Throws Error if the other scalars are illegal, or
  // need a size that overflows LAPACK's integers.
  void choose_least(std::initializer_list<std::string_view> names);

  // "zgesdd with jobz='S' m=30 ...".
  std::string describe() const;

 private:
  contracts::Call evaluate() const;

  contracts::Signature signature_;
  std::array<int64_t, contracts::kMostArguments> values_ = {};
};

// These throw Error if the call breaks its contract. The caller must handle a positive `info`.
void check_call(const contracts::Routine& routine, std::span<const Value> values);
void check_info(const contracts::Routine& routine, Int info);

template <class Letter>
  requires std::is_enum_v<Letter>
Value value_of(Letter letter) {
  return {static_cast<unsigned char>(letter)};
}
template <Scalar T>
Value value_of(T number) {
  return {number == T{0} ? 0 : (number == T{1} ? 1 : 2)};
}
inline Value value_of(int64_t integer) { return {integer}; }
template <class E>
Value value_of(std::span<E> array) {
  return {std::ssize(array), array.data()};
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

// Whether Arg is the type that the letter `type` stands for in contracts::Member::types.
template <Scalar T, class Arg>
constexpr bool has_type(char type) {
  switch (type) {
    case 'l': return std::is_enum_v<Arg>;
    case 'i': return std::is_same_v<Arg, int64_t>;
    case 'n': return std::is_same_v<Arg, T>;
    case 't': return std::is_same_v<Arg, std::span<const T>>;
    case 'T': return std::is_same_v<Arg, std::span<T>>;
    case 'r': return std::is_same_v<Arg, std::span<const Real<T>>>;
    case 'R': return std::is_same_v<Arg, std::span<Real<T>>>;
    case 'j': return std::is_same_v<Arg, std::span<const Int>>;
    default: return std::is_same_v<Arg, std::span<Int>>;
  }
}

template <Scalar T, class... Args>
constexpr bool has_types(std::string_view types) {
  size_t next = 0;
  return types.size() == sizeof...(Args) && (has_type<T, Args>(types[next++]) && ...);
}

// A workspace too long for LAPACK's integers is not an error; the excess goes unused.
template <class T>
int64_t usable_length(std::span<T> work) {
  return std::min<int64_t>(std::ssize(work), INT32_MAX);
}

// Picks the s, d, c or z version of a routine, according to T.
template <Scalar T, class S, class D, class C, class Z>
constexpr auto pick(S s, D d, C c, Z z) {
  if constexpr (kPrecision<T> == Precision::kFloat) return s;
  if constexpr (kPrecision<T> == Precision::kDouble) return d;
  if constexpr (kPrecision<T> == Precision::kComplexFloat) return c;
  if constexpr (kPrecision<T> == Precision::kComplexDouble) return z;
}

// Throws Error if an iterative routine's `info` says that it gave up.
void expect_convergence(const contracts::Family& family, Precision precision, Int info);

// Returns `info`, which is not negative.
template <const contracts::Family& kFamily, Scalar T, class Routine, class... Args>
Int checked_call(Routine routine, Args... args) {
  constexpr contracts::Member kMember = kFamily[kPrecision<T>];
  static_assert(has_types<T, Args...>(kMember.types));
  check_call(kMember.routine(), std::array{value_of(args)...});
  Int info = 0;
  {
    const LibraryScope scope;
    info = routine(LAPACK_COL_MAJOR, lower(args)...);
  }
  check_info(kMember.routine(), info);
  return info;
}

}  // namespace tensan::lapack::detail
