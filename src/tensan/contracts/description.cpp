// Puts violations into words.

#include <fmt/format.h>

#include <cmath>

#include "tensan/contracts/inspection.h"

namespace tensan::contracts {
namespace {

// "argument 13 (rwork)".
std::string mention(const Call& call, size_t index) {
  const std::span<const Parameter> parameters = call.signature().parameters();
  // The first match is the argument itself; a batch's stride comes after it.
  const auto found = std::ranges::find(parameters, index, &Parameter::argument);
  const std::string_view name = call.argument(index).name.view();
  if (found == parameters.end()) return fmt::format("workspace {}", name);
  return fmt::format("argument {} ({})", found - parameters.begin() + 1, name);
}

// "4650 doubles".
std::string count_elements(const Call& call, size_t index, int64_t count) {
  const Element element = call.argument(index).element;
  const Precision precision = call.signature().routine().precision;
  std::string type = is_single(precision) != (element == Element::kOther) ? "float" : "double";
  if (element != Element::kReal && is_complex(precision)) type = "complex " + type;
  if (element == Element::kHalf) type = "16-bit float";
  if (element == Element::kInteger) type = "integer";
  if (element == Element::kLogical) type = "logical";
  return fmt::format("{} {}{}", count, type, count == 1 ? "" : "s");
}

// "row 2, column 0" or "element 7", counted from 0.
std::string locate(const Call& call, size_t index, int64_t offset) {
  const size_t spacing = call.argument(index).spacing;
  if (spacing == kNoArgument || call.argument(spacing).role != Role::kLeading ||
      call.value(spacing) <= 0) {
    return fmt::format("element {}", offset);
  }
  int64_t row = offset % call.value(spacing);
  int64_t column = offset / call.value(spacing);
  if (call.is_row_major()) std::swap(row, column);
  return fmt::format("row {}, column {}", row, column);
}

std::string describe_letter(const Call& call, size_t index) {
  const std::string_view letters = call.argument(index).letters.view();
  const int64_t value = call.value(index);
  const auto letter = static_cast<char>(value);
  if (letter != 0 && letters.find(letter) != std::string_view::npos) {
    return fmt::format("cannot be '{}' in this call", letter);
  }
  if (call.signature().interface() == Interface::kCblas)
    return "is not one of CBLAS's values for it";
  const bool printable = value > ' ' && value <= '~';
  return fmt::format("must be one of the letters {}, got {}", letters,
                     printable ? fmt::format("'{}'", letter) : fmt::format("the byte {}", value));
}

std::string describe_scalar(const Call& call, size_t index) {
  const Role role = call.argument(index).role;
  if (role == Role::kLetter) return describe_letter(call, index);
  if (role == Role::kCallback) return "is a null pointer, and the routine will call it";
  const int64_t value = call.value(index);
  if (role != Role::kNumber) {
    const Need& need = call.need(index);
    if (value < need.least) return fmt::format("must be at least {}, got {}", need.least, value);
    if (value > need.most) return fmt::format("must be at most {}, got {}", need.most, value);
    if (value != 0) return fmt::format("cannot be {} in this call", value);
  }
  return "must not be 0";
}

std::string describe_element(const Call& call, size_t index, int64_t offset) {
  const Need& need = call.need(index);
  return fmt::format(
      "has {} as element {}; each must be {}{}", call.integer_at(index, offset), offset,
      need.most == kAll ? fmt::format("at least {}", need.least)
                        : fmt::format("from {} to {}", need.least, need.most),
      call.argument(index).excludes_zero ? " and not 0, with negative ones in pairs" : "");
}

std::string describe_fault(const Call& call, const Violation& violation) {
  const size_t index = violation.argument;
  switch (violation.fault) {
    case Fault::kIllegalScalar: return describe_scalar(call, index);
    case Fault::kSizeOverflow:
      return fmt::format("{}, which overflows LAPACK's 32-bit integers",
                         call.argument(index).role == Role::kLength
                             ? fmt::format("must be at least {}", call.need(index).least)
                             : "needs " + count_elements(call, index, call.extent(index)));
    case Fault::kNullArray:
      return "is a null pointer, and needs " + count_elements(call, index, call.extent(index));
    case Fault::kFreedArray: return "is memory that has been freed";
    case Fault::kShortArray:
      return fmt::format(
          "needs {} ({} bytes); {} bytes are available",
          count_elements(call, index, call.extent(index)),
          call.extent(index) * static_cast<int64_t>(call.signature().element_bytes(index)),
          violation.available_bytes);
    case Fault::kIllegalElement: return describe_element(call, index, violation.offset);
    case Fault::kOverlap:
      return fmt::format("is written, and shares memory with {}, first at its {}",
                         violation.other == index ? "that of a neighbouring problem"
                                                  : mention(call, violation.other),
                         locate(call, index, violation.offset));
    case Fault::kNonFinite: break;
  }
  return "has NaN or an infinity at " + locate(call, index, violation.offset);
}

// Hints at a wrong element type if the available bytes would suit narrower elements. The caller may
// have allocated the array's documented length, which can exceed the extent that is used.
std::string hint_at_element_type(const Call& call, size_t index, int64_t available_bytes) {
  const Argument& argument = call.argument(index);
  const MatrixRegion& shape = call.need(index).shape;
  int64_t padded = call.extent(index);
  if (argument.spacing != kNoArgument && padded < INT32_MAX) {
    const bool is_strided = call.argument(argument.spacing).role == Role::kIncrement;
    const int64_t lines = is_strided || call.is_row_major() ? shape.rows : shape.columns;
    padded =
        std::max(padded, std::min<int64_t>(lines, INT32_MAX) *
                             std::min<int64_t>(std::abs(call.value(argument.spacing)), INT32_MAX));
  }
  const auto bytes = static_cast<int64_t>(call.signature().element_bytes(index));
  for (int64_t width = bytes / 2; width >= 4; width /= 2) {
    const int64_t count = available_bytes / width;
    // Callers allocate n pivots, though the routine may not use the last.
    const int64_t most = padded + (argument.has_values ? 1 : 0);
    if (available_bytes % width != 0 || count < call.extent(index) || count > most) continue;
    const bool is_integer =
        argument.element == Element::kInteger || argument.element == Element::kLogical;
    return fmt::format(
        "that is exactly {} {}-byte elements; {}", count, width,
        is_integer ? "this library's integers have 64 bits" : "is the element type wrong?");
  }
  return {};
}

std::string hint_at_scalar(const Call& call, size_t index) {
  const Role role = call.argument(index).role;
  if (role < Role::kInteger || role > Role::kLength) return {};
  const int64_t value = call.value(index);
  const int64_t least = call.need(index).least;
  if (role == Role::kLength && is_single(call.signature().routine().precision) &&
      value == static_cast<int64_t>(static_cast<float>(least))) {
    return "a workspace query answers in a float, which has rounded the length down; round it up";
  }
  if (call.signature().integer_bytes() == sizeof(int64_t) && std::abs(value) > INT32_MAX) {
    return "this library's integers have 64 bits; was a 32-bit one passed?";
  }
  return {};
}

}  // namespace

internal::FindingKind kind_of(Fault fault) {
  switch (fault) {
    case Fault::kIllegalScalar:
    case Fault::kNullArray:
    case Fault::kIllegalElement: break;
    case Fault::kSizeOverflow: return internal::kBlasSizeOverflow;
    case Fault::kFreedArray: return internal::kBlasFreedArray;
    case Fault::kShortArray: return internal::kBlasShortArray;
    case Fault::kOverlap: return internal::kBlasOverlap;
    case Fault::kNonFinite: return internal::kBlasNonFinite;
  }
  return internal::kBlasBadArgument;
}

std::string describe(const Call& call, const Violation& violation) {
  const std::string scalars = call.scalars();
  return fmt::format("{} {} {}{}{}", call.name(), mention(call, violation.argument),
                     describe_fault(call, violation), scalars.empty() ? "" : "\n  called with ",
                     scalars);
}

std::string hint(const Call& call, const Violation& violation) {
  const size_t index = violation.argument;
  switch (violation.fault) {
    case Fault::kIllegalScalar: return hint_at_scalar(call, index);
    case Fault::kSizeOverflow:
      return "a workspace query would wrap around too; use a library with 64-bit integers, or a "
             "routine that needs less";
    case Fault::kShortArray: return hint_at_element_type(call, index, violation.available_bytes);
    case Fault::kIllegalElement:
      if (call.integer_at(index, violation.offset) == 0) return "LAPACK counts from 1";
      break;
    case Fault::kNonFinite:
      return "the results will mean nothing, and the routine may never return";
    case Fault::kNullArray:
    case Fault::kFreedArray:
    case Fault::kOverlap: break;
  }
  return {};
}

}  // namespace tensan::contracts
