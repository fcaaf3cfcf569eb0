// Recognises files that are not text, which would otherwise pass as logs with no findings.
#pragma once

#include <cstdint>
#include <string_view>

namespace tensan::reporting {

struct FileKind {
  enum class Content : uint8_t {
    kText,
    kPacked,  // An archive or compressed file, which may hold logs.
    kNoLog,   // A program or a picture, say.
    kBinary,  // Of no known format.
  };

  Content content;
  std::string_view name = {};  // For messages, after "it is".
};

// Decides from the file's first few thousand bytes.
FileKind kind_of_file(std::string_view start);

// Whether compressed data starts here, as where one file was appended to another.
bool starts_compressed_data(std::string_view line);

}  // namespace tensan::reporting
