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

using namespace std::string_view_literals;

struct Encoding {
  size_t unit_bytes;
  bool big_endian;
};

uint32_t first_unit(std::string_view bytes, Encoding encoding) {
  uint32_t unit = 0;
  for (size_t i = 0; i < encoding.unit_bytes; ++i) {
    const size_t place = encoding.big_endian ? encoding.unit_bytes - 1 - i : i;
    unit |= uint32_t{static_cast<uint8_t>(bytes[i])} << (8 * place);
  }
  return unit;
}

// Wide text starts with a byte order mark, or with an ASCII character and the zeros that pad it.
Encoding detect(std::string_view bytes) {
  for (const Encoding wide : {Encoding{4, false}, {4, true}, {2, false}, {2, true}}) {
    if (bytes.size() < wide.unit_bytes) continue;
    const uint32_t first = first_unit(bytes, wide);
    if (first == 0xfeff || (first > 0 && first < 0x80)) return wide;
  }
  return {1, false};
}

void append_utf8(uint32_t code, std::string& text) {
  constexpr std::array<uint32_t, 4> kLeadBits = {0, 0xc0, 0xe0, 0xf0};
  const size_t trailing = code < 0x80 ? 0 : (code < 0x800 ? 1 : (code < 0x10000 ? 2 : 3));
  text += static_cast<char>(kLeadBits[trailing] | (code >> (6 * trailing)));
  for (size_t i = trailing; i > 0; --i) {
    text += static_cast<char>(0x80 | ((code >> (6 * (i - 1))) & 0x3f));
  }
}

// iconv would need modules that a small system may lack.
std::string to_utf8(std::string_view bytes, Encoding encoding) {
  if (encoding.unit_bytes == 1) return std::string(bytes);
  const auto take_unit = [&] {
    if (bytes.size() < encoding.unit_bytes) fail("it ends in the middle of a character");
    const uint32_t unit = first_unit(bytes, encoding);
    bytes.remove_prefix(encoding.unit_bytes);
    return unit;
  };
  std::string text;
  while (!bytes.empty()) {
    uint32_t code = take_unit();
    if (code >= 0xd800 && code < 0xdc00) {
      code = 0x10000 + ((code & 0x3ff) << 10) + (take_unit() & 0x3ff);
    }
    if (code > 0x10ffff) fail("it is not text");
    append_utf8(code, text);
  }
  return text;
}

}  // namespace

std::string decode_text(std::string_view bytes) {
  constexpr auto kByteOrderMark = "\xef\xbb\xbf"sv;  // Joined files have several.
  const std::string utf8 = to_utf8(bytes, detect(bytes));
  std::string text;
  for (std::string_view rest = utf8; !rest.empty();) {
    if (rest[0] == '\0') fail("it is not text");
    if (rest.starts_with(kByteOrderMark)) {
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
