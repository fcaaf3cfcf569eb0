#include "tensan/diag/text_file.h"

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <memory>

#include "tensan/diag/fail.h"
#include "tensan/diag/text.h"

namespace tensan::internal {
namespace {

uint32_t first_unit(std::string_view bytes, Encoding encoding) {
  uint32_t unit = 0;
  for (size_t i = 0; i < encoding.unit_bytes; ++i) {
    const size_t place = encoding.big_endian ? encoding.unit_bytes - 1 - i : i;
    unit |= uint32_t{static_cast<uint8_t>(bytes[i])} << (8 * place);
  }
  return unit;
}

void append_utf8(uint32_t code, std::string& text) {
  constexpr std::array<uint32_t, 4> kLeadBits = {0, 0xc0, 0xe0, 0xf0};
  const size_t trailing = code < 0x80 ? 0 : (code < 0x800 ? 1 : (code < 0x10000 ? 2 : 3));
  text += static_cast<char>(kLeadBits[trailing] | (code >> (6 * trailing)));
  for (size_t i = trailing; i > 0; --i) {
    text += static_cast<char>(0x80 | ((code >> (6 * (i - 1))) & 0x3f));
  }
}

}  // namespace

// Wide text starts with a byte order mark, or with an ASCII character and the zeros that pad it.
Encoding detect_encoding(std::string_view bytes) {
  for (const Encoding wide : {Encoding{4, false}, {4, true}, {2, false}, {2, true}}) {
    if (bytes.size() < wide.unit_bytes) continue;
    const uint32_t first = first_unit(bytes, wide);
    if (first == 0xfeff || (first > 0 && first < 0x80)) return wide;
  }
  return {1, false};
}

// iconv would need modules that a small system may lack.
size_t append_as_utf8(std::string_view bytes, Encoding encoding, std::string& text) {
  const size_t unit = encoding.unit_bytes;
  size_t used = 0;
  while (used + unit <= bytes.size()) {
    uint32_t code = first_unit(bytes.substr(used), encoding);
    if (code >= 0xd800 && code < 0xdc00) {
      if (used + (2 * unit) > bytes.size()) break;
      const uint32_t low = first_unit(bytes.substr(used + unit), encoding);
      const bool is_pair = low >= 0xdc00 && low < 0xe000;
      code = is_pair ? 0x10000 + ((code & 0x3ff) << 10) + (low & 0x3ff) : 0;
      used += is_pair ? unit : 0;
    }
    append_utf8(code <= 0x10ffff ? code : 0, text);
    used += unit;
  }
  return used;
}

size_t utf8_sequence_length(std::string_view text) {
  const auto byte = [&](size_t i) { return i < text.size() ? static_cast<uint8_t>(text[i]) : 0; };
  const int first = byte(0);
  if (first < 0x80) return 1;
  if (first < 0xc2 || first > 0xf4) return 0;
  // The second byte's range rules out overlong forms, surrogates, and values above U+10FFFF.
  const int low = first == 0xe0 ? 0xa0 : (first == 0xf0 ? 0x90 : 0x80);
  const int high = first == 0xed ? 0x9f : (first == 0xf4 ? 0x8f : 0xbf);
  if (byte(1) < low || byte(1) > high) return 0;
  const size_t length = first < 0xe0 ? 2 : (first < 0xf0 ? 3 : 4);
  for (size_t i = 2; i < length; ++i) {
    if ((byte(i) & 0xc0) != 0x80) return 0;
  }
  return length;
}

std::string decode_text(std::string_view bytes) {
  std::string utf8;
  if (const Encoding encoding = detect_encoding(bytes); encoding.unit_bytes == 1) {
    utf8 = bytes;
  } else if (append_as_utf8(bytes, encoding, utf8) < bytes.size()) {
    fail("it ends in the middle of a character");
  }
  std::string text;
  for (std::string_view rest = utf8; !rest.empty();) {
    if (rest[0] == '\0') fail("it is not text");
    if (rest.starts_with(kByteOrderMark)) {  // Joined files have several.
      rest.remove_prefix(kByteOrderMark.size());
    } else {
      text += rest[0] == '\r' ? '\n' : rest[0];
      rest.remove_prefix(rest.starts_with("\r\n") ? 2 : 1);
    }
  }
  return text;
}

std::string read_text_file(const std::string& path, size_t limit_bytes) {
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rbe"));
  if (!file) throw Error(errno_text(errno));
  std::string bytes;
  std::array<char, 4096> block;
  do {
    const size_t count = std::fread(block.data(), 1, block.size(), file.get());
    if (std::ferror(file.get()) != 0) throw Error(errno_text(errno));
    bytes.append(block.data(), count);
    if (bytes.size() > limit_bytes) fail("it is larger than the limit of {} bytes", limit_bytes);
  } while (std::feof(file.get()) == 0);
  return decode_text(bytes);
}

}  // namespace tensan::internal
