// What a BLAS or LAPACK routine needs of its arguments. Data and arithmetic only.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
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

enum class Role : uint8_t { kLetter, kInteger, kNumber, kData, kScratch };

// An array's element type, relative to the routine's precision.
enum class Element : uint8_t { kScalar, kReal, kInteger };

enum class Use : uint8_t { kRead, kWritten };

// Which precisions have an argument.
enum class Domain : uint8_t { kAll, kReal, kComplex };

class Call;

// The value of a named argument, or a formula over several.
class Quantity {
 public:
  constexpr Quantity() = default;                        // Zero.
  constexpr Quantity(const char* name) : name_(name) {}  // NOLINT(google-explicit-constructor)
  template <std::convertible_to<Count (*)(const Call&)> Formula>
  constexpr Quantity(Formula formula) : formula_(formula) {}  // NOLINT(google-explicit-constructor)

  Count operator()(const Call& call) const;

 private:
  const char* name_ = nullptr;
  Count (*formula_)(const Call&) = nullptr;
};

struct Argument {
  std::string_view name;
  Role role;
  Quantity size = {};  // An integer's least value, a vector's length, or a matrix's rows.
  Quantity columns = {};
  std::string_view leading = {};  // The name of a matrix's leading dimension.
  std::string_view letters = {};
  Element element = Element::kScalar;
  Use use = Use::kWritten;
  Domain domain = Domain::kAll;
  bool is_positive = false;

  // An integer's least value, or the elements an array must have.
  Count least(const Call& call) const;

  constexpr bool is_array() const { return role == Role::kData || role == Role::kScratch; }
  constexpr bool exists_in(Precision precision) const {
    return domain == Domain::kAll || (domain == Domain::kComplex) == is_complex(precision);
  }
};

constexpr Argument letter(std::string_view name, std::string_view letters) {
  return {.name = name, .role = Role::kLetter, .letters = letters};
}
constexpr Argument integer(std::string_view name, Quantity least = {}) {
  return {.name = name, .role = Role::kInteger, .size = least};
}
// A leading dimension, or the length of a workspace: at least 1 too.
constexpr Argument positive(std::string_view name, Quantity least) {
  return {.name = name, .role = Role::kInteger, .size = least, .is_positive = true};
}
constexpr Argument number(std::string_view name) { return {.name = name, .role = Role::kNumber}; }
constexpr Argument vector(std::string_view name, Element element, Use use, Quantity length) {
  return {.name = name, .role = Role::kData, .size = length, .element = element, .use = use};
}
constexpr Argument matrix(std::string_view name, Use use, Quantity rows, Quantity columns,
                          std::string_view leading) {
  return {.name = name,
          .role = Role::kData,
          .size = rows,
          .columns = columns,
          .leading = leading,
          .use = use};
}
constexpr Argument scratch(std::string_view name, Element element, Quantity length) {
  return {.name = name, .role = Role::kScratch, .size = length, .element = element};
}
constexpr Argument only_if(Domain domain, Argument argument) {
  argument.domain = domain;
  return argument;
}

// One family of routines, in all four precisions.
struct Contract {
  std::string_view family;
  std::span<const Argument> arguments;  // In Fortran's order, without the final `info`.
  std::string_view complex_family = family;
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

inline Count shorter(const Call& c) { return std::min(c["m"], c["n"]); }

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
