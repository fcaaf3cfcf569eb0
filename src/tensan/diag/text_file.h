// Reading a text file however an editor saved it.
#pragma once

#include <string>
#include <string_view>

namespace tensan::internal {

inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";  // In UTF-8.

struct Encoding {
  size_t unit_bytes;
  bool big_endian;
};

inline constexpr size_t kBytesThatShowEncoding = 4;

// UTF-8, UTF-16 or UTF-32, from the start of a text.
Encoding detect_encoding(std::string_view bytes);

// Converts wide text, and returns how many bytes of it were whole characters. What is not a
// character becomes a NUL.
size_t append_as_utf8(std::string_view bytes, Encoding encoding, std::string& text);

// The length of the well-formed UTF-8 sequence that starts `text`, or 0.
size_t utf8_sequence_length(std::string_view text);

// Gives UTF-8 with \n line ends and no byte order marks. `bytes` may be UTF-8, UTF-16 or UTF-32,
// with \n, \r\n or \r line ends. Throws Error if they are not text.
std::string decode_text(std::string_view bytes);

// Throws Error, without naming the path, if the file cannot be read or is larger than the limit.
std::string read_text_file(const std::string& path, size_t limit_bytes);

}  // namespace tensan::internal
