// What the launcher's tests need in order to play the part of a checked process.
#pragma once

#include <filesystem>
#include <string>

#include "tensan/base/descriptor.h"
#include "tensan/base/sys.h"
#include "tensan/base/text/text.h"

namespace tensan::test {

// The fields of kLauncherVariable.
struct BoardAddress {
  explicit BoardAddress(std::string_view text)
      : inode(internal::take_field(text, ':')),
        path(internal::take_field(text, ':')),
        socket(internal::take_field(text, ':')),
        secret(text) {}

  internal::Descriptor open() const { return internal::Descriptor(::open(path.c_str(), O_RDWR)); }

  std::string inode;
  std::string path;
  std::string socket;
  std::string secret;
};

// Marks the board as in use until the file is closed.
inline internal::Descriptor locked(internal::Descriptor file) {
  struct flock lock = {};
  lock.l_type = F_RDLCK;
  fcntl(file.get(), F_OFD_SETLK, &lock);
  return file;
}

inline ptrdiff_t count_descriptors(const std::string& process = "self") {
  return std::distance(std::filesystem::directory_iterator("/proc/" + process + "/fd"), {});
}

}  // namespace tensan::test
