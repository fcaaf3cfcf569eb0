// What a BLAS or LAPACK routine needs of its arguments. Data and arithmetic only.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace tensan::contracts {

// Wide enough that no formula over 32-bit dimensions overflows.
__extension__ using Count = __int128;

inline constexpr Count kLargestInteger = INT32_MAX;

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

enum class Role : uint8_t { kLetter, kInteger, kData, kScratch };

// An array's element type, relative to the routine's precision.
enum class Element : uint8_t { kScalar, kReal, kInteger };

class Call;
using Formula = Count (*)(const Call&);

struct Argument {
  std::string_view name;
  Role role;
  Formula least = nullptr;  // An integer's least value, or the elements an array must have.
  std::string_view letters = {};
  Element element = Element::kScalar;
  bool complex_only = false;

  constexpr bool is_array() const { return role == Role::kData || role == Role::kScratch; }
  constexpr bool exists_in(Precision precision) const {
    return !complex_only || is_complex(precision);
  }
};

constexpr Argument letter(std::string_view name, std::string_view letters) {
  return {.name = name, .role = Role::kLetter, .letters = letters};
}
constexpr Argument integer(std::string_view name, Formula least) {
  return {.name = name, .role = Role::kInteger, .least = least};
}
constexpr Argument dimension(std::string_view name) {
  return integer(name, [](const Call&) -> Count { return 0; });
}
constexpr Argument data(std::string_view name, Element element, Formula extent) {
  return {.name = name, .role = Role::kData, .least = extent, .element = element};
}
constexpr Argument scratch(std::string_view name, Element element, Formula extent) {
  return {.name = name, .role = Role::kScratch, .least = extent, .element = element};
}
constexpr Argument complex_only(Argument argument) {
  argument.complex_only = true;
  return argument;
}

// The elements that a column-major matrix spans: its last column has no padding behind it.
constexpr Count matrix_extent(Count rows, Count columns, Count leading) {
  return rows == 0 || columns == 0 ? 0 : (leading * (columns - 1)) + rows;
}

// One family of routines, in all four precisions.
struct Contract {
  std::string_view family;
  std::span<const Argument> arguments;  // In Fortran's order, without the final `info`.
};

// The values of one call. An array's value is its length in elements.
class Call {
 public:
  Call(const Contract& contract, Precision precision)
      : contract_(contract), precision_(precision) {}

  Count& operator[](std::string_view name) { return values_.at(index(name)); }
  Count operator[](std::string_view name) const { return values_.at(index(name)); }
  Count least(std::string_view name) const { return contract_.arguments[index(name)].least(*this); }

  const Contract& contract() const { return contract_; }
  Precision precision() const { return precision_; }
  bool is_complex() const { return contracts::is_complex(precision_); }
  size_t element_bytes(Element element) const;

  // "zgesdd".
  std::string routine() const;

  // "jobz='S' m=30 n=30 ...".
  std::string scalars() const;

 private:
  static constexpr size_t kMostArguments = 32;
  size_t index(std::string_view name) const;

  const Contract& contract_;
  Precision precision_;
  std::array<Count, kMostArguments> values_{};
};

// Each of these says what is wrong, if anything, naming the routine and the argument.

// Whether the argument is a legal letter, or an integer that is neither too small nor too large.
std::optional<std::string> check_scalar(const Call& call, const Argument& argument);

// Whether the routine can index as much scratch space as it needs. Check the scalars first.
std::optional<std::string> check_index_range(const Call& call, const Argument& argument);

// Whether the array is long enough. Check the scalars first.
std::optional<std::string> check_array(const Call& call, const Argument& argument,
                                       size_t available_bytes);

// If the array would have been exactly long enough with narrower elements, says so.
std::string short_array_hint(const Call& call, const Argument& argument, size_t available_bytes);

}  // namespace tensan::contracts
