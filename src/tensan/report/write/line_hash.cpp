// A line's hash is a polynomial over the 100 UTF-16 code units that follow its start, without
// spaces and tabs. The number behind the colon counts the lines so far that have that hash.

#include "tensan/report/write/line_hash.h"

#include <fmt/format.h>

#include <cstdint>
#include <unordered_map>

#include "tensan/base/text/unicode.h"

namespace tensan::reporting {
namespace {

constexpr size_t kHashedUnits = 100;

// Removes one character. As in JavaScript, a sequence that is cut short is a single U+FFFD.
uint32_t take_code_point(std::string_view& text) {
  const size_t length = internal::utf8_sequence_length(text);
  if (length == 0) {
    const auto starts_a_sequence = [&](size_t bytes) {
      return bytes <= text.size() &&
             internal::utf8_sequence_length(std::string(text.substr(0, bytes)) + "\x80\x80") > 0;
    };
    size_t bytes = 1;
    while (bytes < 3 && starts_a_sequence(bytes + 1)) ++bytes;
    text.remove_prefix(bytes);
    return 0xfffd;
  }
  uint32_t code_point = static_cast<uint8_t>(text[0]) & (0xffU >> length);
  for (const char byte : text.substr(1, length - 1))
    code_point = (code_point << 6) | (static_cast<uint8_t>(byte) & 0x3fU);
  text.remove_prefix(length);
  return code_point;
}

// Every kind of line end becomes '\n', and U+FFFF marks the end of the file.
std::u16string hashed_units(std::string_view text) {
  std::u16string units;
  while (!text.empty()) {
    if (text.starts_with("\r\n")) text.remove_prefix(1);
    const uint32_t code_point = take_code_point(text);
    if (code_point > 0xffff) {
      units += static_cast<char16_t>(0xd800 + ((code_point - 0x10000) >> 10));
      units += static_cast<char16_t>(0xdc00 + (code_point & 0x3ff));
    } else if (code_point != ' ' && code_point != '\t') {
      units += code_point == '\r' ? u'\n' : static_cast<char16_t>(code_point);
    }
  }
  return units + char16_t{0xffff};
}

// Modulo 2^64. A short text is padded with zeros.
uint64_t polynomial_of(std::u16string_view units) {
  constexpr uint64_t kBase = 37;
  uint64_t hash = 0;
  for (size_t i = 0; i < kHashedUnits; ++i) {
    __builtin_mul_overflow(hash, kBase, &hash);
    if (i < units.size()) __builtin_add_overflow(hash, uint64_t{units[i]}, &hash);
  }
  return hash;
}

}  // namespace

std::vector<std::string> line_hashes(std::string_view text) {
  const std::u16string units = hashed_units(text);
  std::vector<std::string> hashes;
  std::unordered_map<uint64_t, size_t> counts;
  for (size_t start = 0; start < units.size(); ++start) {
    if (start > 0 && units[start - 1] != u'\n') continue;
    const uint64_t hash = polynomial_of(std::u16string_view(units).substr(start));
    hashes.push_back(fmt::format("{:x}:{}", hash, ++counts[hash]));
  }
  return hashes;
}

}  // namespace tensan::reporting
