#pragma once

#include <cstddef>
#include <span>
#include <string>

namespace tensan::internal {

// An output file that appears whole or not at all. It is written beside the target, without a
// name where the file system allows, so that not even a killed process leaves it behind. A symbolic
// link is followed, and an existing file's permissions are kept. A device, pipe or descriptor
// cannot be replaced, and is written directly.
//
// Every member throws an Error that names the file.
class AtomicFile {
 public:
  explicit AtomicFile(std::string path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  bool replaces_same(const AtomicFile& other) const {
    return !target_.empty() && target_ == other.target_;
  }

  void write(std::span<const std::byte> bytes);

  // To finish, call these three in order. Little can fail after sync(), so when several files
  // belong together, take each step for all of them before the next step.
  void sync();
  void close();
  void commit();

 private:
  template <class Create>
  void claim_temporary_name(const Create& create);
  [[noreturn]] void refuse(int code) const;

  const std::string path_;
  std::string target_;     // Resolved; empty when writing directly.
  std::string temporary_;  // The temporary file's name. Empty while it has none.
  int descriptor_ = -1;
};

}  // namespace tensan::internal
