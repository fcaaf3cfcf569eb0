#include "tensan/diag/files/text_file.h"

#include <array>
#include <cerrno>

#include "tensan/base/descriptor.h"
#include "tensan/base/sys.h"
#include "tensan/base/text/text.h"
#include "tensan/base/text/unicode.h"
#include "tensan/diag/fail.h"

namespace tensan::internal {

std::string decode_text(std::string_view bytes) {
  std::string utf8;
  if (const Encoding encoding = encoding_of(bytes); !encoding.is_wide()) {
    utf8 = bytes;
  } else if (const int error = append_as_utf8(bytes, encoding, utf8); error != 0) {
    fail("this system cannot convert {}: {}", encoding.name, errno_text(error));
  } else if (!bytes.empty()) {
    fail("it ends in the middle of a character");
  }
  std::string text;
  for (std::string_view rest = utf8; !rest.empty();) {
    if (rest[0] == '\0') fail("it is not text");
    if (rest.starts_with(kByteOrderMark)) {  // Concatenated files have several.
      rest.remove_prefix(kByteOrderMark.size());
    } else {
      text += rest[0] == '\r' ? '\n' : rest[0];
      rest.remove_prefix(rest.starts_with("\r\n") ? 2 : 1);
    }
  }
  return text;
}

std::string read_text_file(const std::string& path, size_t limit_bytes) {
  const Descriptor file(sys::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw Error(errno_text(errno));
  std::string bytes;
  std::array<char, 4096> block;
  for (ssize_t count = 0; (count = sys::read(file.get(), block.data(), block.size())) != 0;) {
    if (count < 0 && errno != EINTR) throw Error(errno_text(errno));
    if (count > 0) bytes.append(block.data(), static_cast<size_t>(count));
    if (bytes.size() > limit_bytes) fail("it is larger than the limit of {} bytes", limit_bytes);
  }
  return decode_text(bytes);
}

}  // namespace tensan::internal
