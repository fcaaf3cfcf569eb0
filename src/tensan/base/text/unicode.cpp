#include "tensan/base/text/unicode.h"

#include <array>
#include <cerrno>
#include <memory>

// These are glibc's. <iconv.h> may be GNU libiconv's, as it is in a conda environment, and that
// would make every program that loads the checker need libiconv too.
extern "C" {
void* iconv_open(const char* to, const char* from);
size_t iconv(void* converter, char** in, size_t* in_left, char** out, size_t* out_left);
int iconv_close(void* converter);
}

namespace tensan::internal {

// Wide text starts with a byte order mark, or with an ASCII character and the zeros that pad it.
Encoding encoding_of(std::string_view start) {
  using namespace std::string_view_literals;
  struct Sign {
    Encoding encoding;
    std::string_view mark;
    std::string_view ascii;  // 'a' stands for any ASCII character.
  };
  constexpr std::array kSigns = {Sign{{"UTF-32LE", 4}, "\xff\xfe\0\0"sv, "a\0\0\0"sv},
                                 Sign{{"UTF-32BE", 4}, "\0\0\xfe\xff"sv, "\0\0\0a"sv},
                                 Sign{{"UTF-16LE", 2}, "\xff\xfe"sv, "a\0"sv},
                                 Sign{{"UTF-16BE", 2}, "\xfe\xff"sv, "\0a"sv}};
  std::string shape(start.substr(0, kBytesThatShowEncoding));
  for (char& byte : shape) {
    if (byte != 0 && static_cast<uint8_t>(byte) < 0x80) byte = 'a';
  }
  for (const Sign& sign : kSigns) {
    if (start.starts_with(sign.mark) || shape.starts_with(sign.ascii)) return sign.encoding;
  }
  return {"UTF-8", 1};
}

int append_as_utf8(std::string_view& bytes, Encoding encoding, std::string& text) {
  void* const converter = iconv_open("UTF-8", encoding.name);
  if (reinterpret_cast<intptr_t>(converter) == -1) return errno;
  const std::unique_ptr<void, int (*)(void*)> closer(converter, iconv_close);
  for (int error = E2BIG; error == E2BIG || error == EILSEQ;) {
    std::array<char, 16384> block;
    char* in = const_cast<char*>(std::to_address(bytes.begin()));
    size_t in_left = bytes.size();
    char* out = block.data();
    size_t out_left = block.size();
    error = iconv(converter, &in, &in_left, &out, &out_left) == SIZE_MAX ? errno : 0;
    text.append(block.data(), out);
    bytes.remove_prefix(bytes.size() - in_left);
    if (error == EILSEQ) {
      text += '\0';
      bytes.remove_prefix(encoding.unit_bytes);
    }
  }
  return 0;
}

void write_utf8(Writer& out, uint32_t code_point) {
  constexpr std::array<uint32_t, 4> kLeadBits = {0, 0xc0, 0xe0, 0xf0};
  const size_t trailing =
      code_point < 0x80 ? 0 : (code_point < 0x800 ? 1 : (code_point < 0x10000 ? 2 : 3));
  out.push_back(static_cast<char>(kLeadBits[trailing] | (code_point >> (6 * trailing))));
  for (size_t i = trailing; i > 0; --i)
    out.push_back(static_cast<char>(0x80 | ((code_point >> (6 * (i - 1))) & 0x3f)));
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

}  // namespace tensan::internal
