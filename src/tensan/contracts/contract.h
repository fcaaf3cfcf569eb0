// What each BLAS and LAPACK routine needs of its arguments. The build makes these records from the
// entries in table/, which docs/contracts.md explains.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace tensan::contracts {

inline constexpr size_t kMostArguments = 34;
inline constexpr uint8_t kNoArgument = 0xff;

// Text that is stored in place, so that the table needs no relocation when it is loaded.
struct Name {
  std::string_view view() const { return letters.data(); }
  std::array<char, 24> letters;
};

// The values are the routines' first letters.
enum class Precision : char {
  kFloat = 's',
  kDouble = 'd',
  kComplexFloat = 'c',
  kComplexDouble = 'z'
};

constexpr bool is_complex(Precision precision) {
  return precision == Precision::kComplexFloat || precision == Precision::kComplexDouble;
}
constexpr bool is_single(Precision precision) {
  return precision == Precision::kFloat || precision == Precision::kComplexFloat;
}

enum class Role : uint8_t {
  kLetter,
  kFlag,
  kInteger,
  kLeading,    // The distance between the columns of the argument before it.
  kIncrement,  // The distance between the elements of the argument before it.
  kLength,     // A workspace's length. -1 makes the call a query.
  kNumber,
  kCallback,
  kResult,  // One element that the routine writes.
  kData,
  kScratch,
};

// Relative to the routine's precision.
enum class Element : uint8_t {
  kScalar,
  kReal,
  kOther,  // A scalar of the other precision: single in a double routine, and the reverse.
  kHalf,   // A real of 16 bits.
  kInteger,
  kLogical,
};

// Which versions of a routine something applies to.
enum class Domain : uint8_t { kNone, kAll, kReal, kComplex, kCblas, kLapacke, kFortran };

// The number that an integer or logical array stands for in formulas: its largest element, or how
// many eigenvalues it selects.
enum class Summary : uint8_t { kNone, kLargest, kSelected };

struct Argument {
  Name name;
  Role role;
  Element element = Element::kScalar;
  Domain domain = Domain::kAll;
  // The versions in which a letter or an integer is also an output.
  Domain updated_in = Domain::kNone;
  Name letters = {};
  Summary summary = Summary::kNone;
  uint8_t spacing = kNoArgument;  // The index of an array's leading dimension or increment.
  // The index of the array that this one may alias, or whose blocks it selects.
  uint8_t partner = kNoArgument;
  bool is_input = true;
  bool is_output = false;
  bool is_packed = false;
  bool is_lenient = false;  // Any other letter stands for the last of `letters`.
  bool has_values = false;  // An array whose elements must lie in a range.
  bool excludes_zero = false;
  bool must_be_finite = false;
  bool sizes_others = false;  // A result on which other arguments' extents depend.

  constexpr bool is_array() const { return role == Role::kData || role == Role::kScratch; }
};

enum class Library : uint8_t { kBlas, kLapack };

struct Evaluation;

// One entry of the table.
struct Contract {
  std::span<const Argument> arguments;  // In Fortran's order.
  void (*evaluate)(Evaluation&);
  Library library;
  bool validates;          // Whether the reference routine calls XERBLA for an illegal argument.
  bool has_wide_integers;  // Whether its integers have 64 bits in every build of the library.
};

// How a routine does many problems in one call.
enum class Batching : uint8_t {
  kNone,
  kGroups,   // ?gemm_batch: each scalar is a list by group, and each array a list of pointers.
  kStrided,  // ?gemm_batch_strided: each array is followed by the distance to the next problem's.
};

// An entry in one precision.
struct Routine {
  const Contract& contract() const;

  Name name;
  Precision precision;
  uint16_t contract_index;
  Batching batching = Batching::kNone;  // The contract is then that of one problem.
};

std::span<const Routine> routines();

// Null if the routine has no contract.
const Routine* find_routine(std::string_view name);

}  // namespace tensan::contracts
