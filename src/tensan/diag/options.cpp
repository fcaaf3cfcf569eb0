#include "tensan/diag/options.h"

#include <fmt/format.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string>
#include <type_traits>

#include "tensan/base/sync/lazy.h"
#include "tensan/base/text/text.h"
#include "tensan/diag/error.h"
#include "tensan/diag/options_internal.h"

namespace tensan {
namespace {

using namespace std::string_view_literals;
using internal::quote;

// The spellings of each enumeration, in the order of its values.
constexpr auto spellings(EngineKind /*tag*/) {
  return std::array{"threaded"sv, "naive"sv, "shuffle"sv, "audit"sv};
}
constexpr auto spellings(ParallelKind /*tag*/) { return std::array{"engine"sv, "openmp"sv}; }
constexpr auto spellings(HeapMode /*tag*/) { return std::array{"canary"sv, "guard"sv, "off"sv}; }
constexpr auto spellings(Toggle /*tag*/) { return std::array{"auto"sv, "0"sv, "1"sv}; }

struct Range {
  int64_t minimum;
  int64_t maximum;
};

template <class T>
std::optional<T> parse_value(std::string_view text, Range range) {
  if constexpr (std::is_enum_v<T>) {
    const auto names = spellings(T{});
    for (size_t i = 0; i < names.size(); ++i) {
      if (names[i] == text) return static_cast<T>(i);
    }
    return std::nullopt;
  } else if constexpr (std::is_same_v<T, std::string>) {
    return std::string(text);
  } else if constexpr (std::is_same_v<T, bool>) {
    return internal::parse_bool(text);
  } else if constexpr (std::is_same_v<T, double>) {
    const std::optional<double> value = internal::parse_real(text);
    const bool valid = value && *value >= static_cast<double>(range.minimum) &&
                       *value <= static_cast<double>(range.maximum);
    return valid ? value : std::nullopt;
  } else {
    const std::optional<int64_t> value = internal::parse_integer(text);
    if (!value || *value < range.minimum || *value > range.maximum) return std::nullopt;
    return static_cast<T>(*value);
  }
}

template <class T>
std::string describe_values(Range range) {
  if constexpr (std::is_enum_v<T>) {
    return "one of " + internal::join(spellings(T{}));
  } else if constexpr (std::is_same_v<T, std::string>) {
    return "a path";
  } else if constexpr (std::is_same_v<T, bool>) {
    return "0 or 1";
  } else {
    return fmt::format("{} from {} to {}", std::is_integral_v<T> ? "an integer" : "a number",
                       range.minimum, range.maximum);
  }
}

template <class T>
std::string format_value(const T& value) {
  if constexpr (std::is_enum_v<T>) {
    return std::string(spellings(T{})[static_cast<size_t>(value)]);
  } else if constexpr (std::is_same_v<T, std::string>) {
    return value;
  } else {
    return fmt::format("{}", +value);
  }
}

struct Key {
  std::string_view name;
  std::string_view help;
  Range range;
  bool (*assign)(Options&, std::string_view, Range);
  std::string (*value)(const Options&);
  std::string (*valid_values)(Range);
};

template <class T, T Options::* kField>
constexpr Key make_key(std::string_view name, std::string_view help, Range range) {
  const auto assign = [](Options& target, std::string_view text, Range valid) {
    const std::optional<T> value = parse_value<T>(text, valid);
    if (value) target.*kField = *value;
    return value.has_value();
  };
  const auto value = [](const Options& source) { return format_value(source.*kField); };
  return {name, help, range, assign, value, describe_values<T>};
}

constexpr std::array kKeys = {
#define TENSAN_OPTION(type, name, default_value, minimum, maximum, help) \
  make_key<type, &Options::name>(#name, help, {minimum, maximum}),
#include "tensan/diag/options.def"
#undef TENSAN_OPTION
};

// These return what is wrong instead of throwing, because building an Error reads the options.
std::optional<std::string> assign(std::string_view name, std::string_view value, Options& target) {
  std::array<std::string_view, kKeys.size()> names;
  for (size_t i = 0; i < kKeys.size(); ++i) {
    const Key& key = kKeys[i];
    names[i] = key.name;
    if (key.name != name) continue;
    if (key.assign(target, value, key.range)) return std::nullopt;
    return fmt::format("{} must be {}, got {}", name, key.valid_values(key.range), quote(value));
  }
  return internal::unknown_name("option", name, names);
}

// Removes and returns what precedes the first of `separators`.
std::string_view take_until(std::string_view& text, std::string_view separators) {
  const std::string_view taken = text.substr(0, text.find_first_of(separators));
  text.remove_prefix(taken.size());
  return taken;
}

// Removes the value after an equals sign. Gives nothing if its quotes do not enclose it.
std::optional<std::string_view> take_value(std::string_view& text) {
  text = internal::trim(text.substr(1));
  if (!text.starts_with('"') && !text.starts_with('\''))
    return internal::trim(take_until(text, ":"));
  const std::string_view mark = text.substr(0, 1);
  text.remove_prefix(1);
  const std::string_view value = take_until(text, mark);
  if (internal::trim(take_until(text, ":")) != mark) return std::nullopt;
  return value;
}

std::optional<std::string> apply_settings(std::string_view text, Options& target) {
  while (!text.empty()) {
    const std::string_view name = internal::trim(take_until(text, ":="));
    const std::optional<std::string_view> value = text.starts_with('=') ? take_value(text) : ""sv;
    if (!value) return fmt::format("the value of {} must end with its closing quote", quote(name));
    if (text.starts_with(':')) text.remove_prefix(1);
    if (name.empty() && value->empty()) continue;
    if (auto problem = assign(name, *value, target)) return problem;
  }
  return std::nullopt;
}

std::string quoted_if_needed(const std::string& value) {
  if (value.find_first_of(":'\" \t\r\n") == std::string::npos) return value;
  const char mark = value.find('"') == std::string::npos ? '"' : '\'';
  // A value with both kinds of quote can only have been given unquoted, so it is returned unquoted.
  return value.find(mark) == std::string::npos ? mark + value + mark : value;
}

void print_help(const Options& current) {
  std::string text = "TENSAN_OPTIONS=key=value:key=value\n";
  for (const Key& key : kKeys) {
    text += fmt::format("  {}={}\n      {} Takes {}.\n", key.name, key.value(current), key.help,
                        key.valid_values(key.range));
  }
  std::fputs(text.c_str(), stderr);
}

Options read_environment() {
  Options result;
  const char* text = std::getenv("TENSAN_OPTIONS");
  if (text == nullptr) return result;
  if (const auto problem = apply_settings(text, result)) internal::refuse_options(*problem);
  if (result.help) print_help(result);
  return result;
}

}  // namespace

Options parse_options(std::string_view text, Options base) {
  if (const auto problem = apply_settings(text, base)) throw Error(*problem);
  return base;
}

Options internal::validated(const Options& options) {
  Options scratch;
  for (const Key& key : kKeys) {
    if (const auto problem = assign(key.name, key.value(options), scratch)) throw Error(*problem);
  }
  return options;
}

std::string internal::format_options(const Options& options) {
  std::string text;
  for (const Key& key : kKeys) {
    if (key.value(options) == key.value(Options{}) && key.name != "seed") continue;
    text += fmt::format("{}{}={}", text.empty() ? "" : ":", key.name,
                        quoted_if_needed(key.value(options)));
  }
  return text;
}

void internal::refuse_options(std::string_view problem) noexcept {
  std::fprintf(stderr, "tensan: TENSAN_OPTIONS: %.*s\n", static_cast<int>(problem.size()),
               problem.data());
  std::fflush(nullptr);
  std::_Exit(2);  // Not exit(), whose handlers could ask for the options again.
}

const Options& options() noexcept {
  constinit static internal::Lazy<Options> instance;
  return instance.get_or_default([] { return std::make_unique<Options>(read_environment()); });
}

}  // namespace tensan
