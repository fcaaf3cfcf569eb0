// Detecting and converting the encodings of Unicode text.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "tensan/base/text/writer.h"

namespace tensan::internal {

inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";  // In UTF-8.

struct Encoding {
  bool is_wide() const { return unit_bytes > 1; }

  const char* name;  // As iconv knows it.
  size_t unit_bytes;
};

// UTF-8, UTF-16 or UTF-32, judged by the first kBytesThatShowEncoding of a text.
inline constexpr size_t kBytesThatShowEncoding = 4;
Encoding encoding_of(std::string_view start);

// Converts `bytes` with iconv, appends the result to `text`, and leaves in `bytes` only an
// incomplete character at the end. An invalid code unit becomes a NUL. Returns 0 or an errno value.
int append_as_utf8(std::string_view& bytes, Encoding encoding, std::string& text);

// These two are async-signal-safe, which iconv is not.
void write_utf8(Writer& out, uint32_t code_point);
// The length of the well-formed UTF-8 sequence that starts `text`, or 0.
size_t utf8_sequence_length(std::string_view text);

}  // namespace tensan::internal
