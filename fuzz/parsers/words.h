#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace tensan::fuzz {

// A dictionary that works with any fuzzing engine. A byte from 0x80 up stands for one of `words`,
// except that 0xff escapes the next byte.
inline std::string spell_out(std::span<const uint8_t> input,
                             std::span<const std::string_view> words) {
  std::string text;
  for (size_t i = 0; i < input.size(); ++i) {
    if (input[i] == 0xff && i + 1 < input.size()) {
      text += static_cast<char>(input[++i]);
    } else if (input[i] >= 0x80) {
      text += words[(input[i] - 0x80U) % words.size()];
    } else {
      text += static_cast<char>(input[i]);
    }
  }
  return text;
}

}  // namespace tensan::fuzz
