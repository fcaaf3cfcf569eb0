#include "tensan/contracts/contract.h"

#include <fmt/core.h>

namespace tensan::contracts {
namespace {

bool is_single(Precision precision) {
  return precision == Precision::kFloat || precision == Precision::kComplexFloat;
}

std::string element_name(const Call& call, Element element) {
  if (element == Element::kInteger) return "integers";
  const std::string real = is_single(call.precision()) ? "floats" : "doubles";
  return element == Element::kScalar && call.is_complex() ? "complex " + real : real;
}

// "zgesdd argument 13 (rwork)".
std::string subject(const Call& call, const Argument& argument) {
  const auto position =
      std::count_if(call.contract().arguments.data(), &argument + 1,
                    [&](const Argument& each) { return each.exists_in(call.precision()); });
  return fmt::format("{} argument {} ({})", call.routine(), position, argument.name);
}

}  // namespace

Count Quantity::operator()(const Call& call) const {
  if (name_ != nullptr) return call[name_];
  return formula_ != nullptr ? formula_(call) : 0;
}

Count Argument::least(const Call& call) const {
  const Count count = size(call);
  if (leading.empty()) return is_positive ? std::max<Count>(1, count) : count;
  // A column-major matrix has no padding behind its last column.
  const Count width = columns(call);
  return count == 0 || width == 0 ? 0 : (call[leading] * (width - 1)) + count;
}

size_t Call::index(std::string_view name) const {
  const auto found = std::ranges::find(contract_.arguments, name, &Argument::name);
  if (found == contract_.arguments.end()) return kMostArguments;
  return static_cast<size_t>(found - contract_.arguments.begin());
}

size_t Call::element_bytes(Element element) const {
  if (element == Element::kInteger) return sizeof(int32_t);
  const size_t real_bytes = is_single(precision_) ? sizeof(float) : sizeof(double);
  return element == Element::kScalar && is_complex() ? 2 * real_bytes : real_bytes;
}

std::string Call::routine() const {
  return static_cast<char>(precision_) +
         std::string(is_complex() ? contract_.complex_family : contract_.family);
}

std::string Call::scalars() const {
  std::string text;
  for (const Argument& argument : contract_.arguments) {
    if (argument.is_array() || argument.role == Role::kNumber || !argument.exists_in(precision_))
      continue;
    const Count value = (*this)[argument.name];
    if (!text.empty()) text += ' ';
    text += argument.role == Role::kLetter
                ? fmt::format("{}='{}'", argument.name, static_cast<char>(value))
                : fmt::format("{}={}", argument.name, value);
  }
  return text;
}

std::optional<std::string> check_scalar(const Call& call, const Argument& argument) {
  const Count value = call[argument.name];
  if (argument.role == Role::kLetter) {
    if (argument.letters.find(static_cast<char>(value)) != std::string_view::npos) return {};
    return fmt::format("{} must be one of the letters {}", subject(call, argument),
                       argument.letters);
  }
  if (argument.role != Role::kInteger) return {};
  if (const Count least = argument.least(call); value < least) {
    return fmt::format("{} must be at least {}, got {}", subject(call, argument), least, value);
  }
  if (value <= kLargestInteger) return {};
  return fmt::format("{} is {}, which overflows LAPACK's 32-bit integers", subject(call, argument),
                     value);
}

std::optional<std::string> check_index_range(const Call& call, const Argument& argument) {
  if (argument.role != Role::kScratch || argument.least(call) <= kLargestInteger) return {};
  return fmt::format("{} needs {} elements, which overflows LAPACK's 32-bit integers",
                     subject(call, argument), argument.least(call));
}

std::optional<std::string> check_array(const Call& call, const Argument& argument,
                                       size_t available_bytes) {
  const Count needed = argument.least(call);
  const Count needed_bytes = needed * call.element_bytes(argument.element);
  if (needed_bytes <= available_bytes) return {};
  return fmt::format("{} needs {} {} ({} bytes); {} bytes are available\n  called with {}",
                     subject(call, argument), needed, element_name(call, argument.element),
                     needed_bytes, available_bytes, call.scalars());
}

std::string short_array_hint(const Call& call, const Argument& argument, size_t available_bytes) {
  const Count needed = argument.least(call);
  for (size_t width = 4; width < call.element_bytes(argument.element); width *= 2) {
    if (needed * width == available_bytes) {
      return fmt::format("that is exactly {} {}-byte elements; is the element type wrong?", needed,
                         width);
    }
  }
  return {};
}

}  // namespace tensan::contracts
