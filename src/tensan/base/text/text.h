// Reading what users type, and quoting it back to them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tensan::internal {

std::string_view trim(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);

// Removes the first field and its separator from `text`, and returns the field.
std::string_view take_field(std::string_view& text, char separator);

std::string join(std::span<const std::string_view> words);

// Each accepts the whole text or nothing, in any locale.
std::optional<bool> parse_bool(std::string_view text);
std::optional<int64_t> parse_integer(std::string_view text);
std::optional<double> parse_real(std::string_view text);

// `text` in single quotes, with control characters escaped and a very long text cut short.
std::string quote(std::string_view text);

// `text` as one word of a shell command.
std::string shell_word(std::string_view text);

// "unknown <what> 'name'", followed by the nearest valid name and, if that is not close, the list
// of all valid names.
std::string unknown_name(std::string_view what, std::string_view name,
                         std::span<const std::string_view> valid);

// "1 input", "2 inputs".
std::string counted(size_t count, std::string_view noun);

// The system's message for an errno value.
std::string errno_text(int code);

}  // namespace tensan::internal
