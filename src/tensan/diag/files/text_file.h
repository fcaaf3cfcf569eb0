// Reading a text file however an editor saved it.
#pragma once

#include <string>
#include <string_view>

namespace tensan::internal {

// Gives UTF-8 with \n line ends and no byte order marks. `bytes` may be UTF-8, UTF-16 or UTF-32,
// with \n, \r\n or \r line ends. Throws Error if they are not text.
std::string decode_text(std::string_view bytes);

// Throws Error, without naming the path, if the file cannot be read or is larger than the limit.
std::string read_text_file(const std::string& path, size_t limit_bytes);

}  // namespace tensan::internal
