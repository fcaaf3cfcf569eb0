#include "tensan/report/read/file_kind.h"

#include <array>

#include "tensan/base/text/unicode.h"
#include "tensan/report/finding.h"

namespace tensan::reporting {
namespace {

using namespace std::string_view_literals;
using Content = FileKind::Content;

struct Magic {
  std::string_view bytes;
  std::string_view name;
  Content content = Content::kPacked;
  size_t offset = 0;
};

constexpr auto kMagics = std::to_array<Magic>({
    {"\x1f\x8b", "compressed with gzip"},
    {"\x1f\x9d", "compressed with compress"},
    {"1AY&SY", "compressed with bzip2", Content::kPacked, 4},
    {"\3757zXZ", "compressed with xz"},
    {"\x5d\0\0"sv, "compressed with lzma"},
    {"\x28\xb5\x2f\xfd", "compressed with zstd"},
    {"\x2a\x4d\x18", "compressed with zstd or lz4", Content::kPacked, 1},
    {"\x04\x22\x4d\x18", "compressed with lz4"},
    {"\x02\x21\x4c\x18", "compressed with lz4"},
    {"LZIP\1", "compressed with lzip"},
    {"\x89LZO", "compressed with lzop"},
    {"sNaPpY", "compressed with snappy", Content::kPacked, 4},
    {"\x78\x01", "compressed with zlib"},
    {"\x78\x9c", "compressed with zlib"},
    {"\x78\xda", "compressed with zlib"},
    {"PK\3\4", "a compressed zip archive"},
    {"PK\5\6", "a compressed zip archive"},
    {"7z\xbc\xaf", "a compressed 7z archive"},
    {"Rar!\x1a", "a compressed rar archive"},
    {"MSCF\0"sv, "a compressed cabinet"},
    {"ustar\0"sv, "a tar archive", Content::kPacked, 257},
    {"ustar  \0"sv, "a tar archive", Content::kPacked, 257},
    {"07070100", "a cpio archive"},
    {"\xc7\x71", "a cpio archive"},
    {"LPKSHHRH", "a systemd journal"},
    {"%PDF-", "a PDF document"},
    {"\177ELF", "a program, a library or a core dump", Content::kNoLog},
    {"!<arch>\n", "a static library or a package", Content::kNoLog},
    {"\x89PNG", "a picture", Content::kNoLog},
    {"\xff\xd8\xff", "a picture", Content::kNoLog},
    {"GIF89a", "a picture", Content::kNoLog},
    {"\x93NUMPY", "a NumPy array", Content::kNoLog},
    {"\x81rforpl\xff", "a coverage profile", Content::kNoLog},
});

// A log may have a few stray bytes. Compressed data, which need have no magic number, is about a
// tenth control characters and half bytes above 127.
bool is_binary(std::string_view start) {
  size_t nuls = 0;
  size_t controls = 0;
  size_t high = 0;
  for (const char letter : start) {
    const auto byte = static_cast<uint8_t>(letter);
    nuls += byte == 0 ? 1 : 0;
    controls += (byte > 0 && byte < '\a') || (byte >= 0x10 && byte < ' ' && byte != 0x1b) ? 1 : 0;
    high += byte >= 0x80 ? 1 : 0;
  }
  const bool is_wide = internal::encoding_of(start).is_wide() &&
                       (nuls * 4 >= start.size() || static_cast<uint8_t>(start[0]) >= 0xfe);
  const size_t others = start.size() - nuls;
  if (is_wide || start.empty()) return false;
  return others == 0 || controls * 20 > others || (controls * 100 > others && high * 4 > others);
}

bool is_base64(std::string_view start) {
  constexpr size_t kShortestLineBytes = 60;
  const auto has_letter = [&](char first, char last) {
    return std::ranges::any_of(start, [&](char each) { return each >= first && each <= last; });
  };
  const auto is_in_alphabet = [](char letter) {
    return is_letter(letter) || is_digit(letter) || has("+/=\r\n", {&letter, 1});
  };
  const size_t width = std::min(start.find_first_of("\r\n"), start.size());
  return width >= kShortestLineBytes && width % 4 == 0 && !start.starts_with('/') &&
         std::ranges::all_of(start, is_in_alphabet) && has_letter('g', 'z') &&
         has_letter('G', 'Z') && has_letter('0', '9');
}

bool has_magic(std::string_view start, const Magic& magic) {
  return start.size() > magic.offset && start.substr(magic.offset).starts_with(magic.bytes);
}

}  // namespace

FileKind kind_of_file(std::string_view start) {
  constexpr size_t kSampleBytes = size_t{1} << 16;
  start = start.substr(0, kSampleBytes);
  for (const Magic& magic : kMagics) {
    if (has_magic(start, magic)) return {magic.content, magic.name};
  }
  if (is_base64(start)) return {Content::kBinary, "in base64"};
  return is_binary(start) ? FileKind{Content::kBinary, "not text"} : FileKind{Content::kText};
}

bool starts_compressed_data(std::string_view line) {
  return starts_with_any(line, {"\x1f\x8b\x08", "\3757zXZ", "\x28\xb5\x2f\xfd", "PK\3\4"}) ||
         (line.starts_with("BZh") && has(line, "1AY&SY"));
}

}  // namespace tensan::reporting
