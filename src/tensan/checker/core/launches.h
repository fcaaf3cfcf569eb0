// The programs that have been started but whose checker has not yet joined the launcher. An entry
// is added before exec and the new program removes it, so those left at the end ran unchecked.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace tensan::checker {

// It starts as zeros. `add` and `remove` are safe in a signal handler and after vfork.
//
// Programs are matched by file name, since process IDs differ between namespaces.
class Launches {
 public:
  static constexpr size_t kCapacity = 256;

  void add(std::string_view file, std::string_view shown_as) {
    for (Entry& entry : entries_) {
      if (uint64_t key = kFree; !entry.key.compare_exchange_strong(key, kBeingWritten)) continue;
      entry.name = {};
      base_name(shown_as).copy(entry.name.data(), entry.name.size());
      entry.key = key_of(file);
      return;
    }
  }

  bool remove(std::string_view file) {
    const uint64_t wanted = key_of(file);
    for (Entry& entry : entries_) {
      if (uint64_t key = wanted; entry.key == key && entry.key.compare_exchange_strong(key, kFree))
        return true;
    }
    return false;
  }

  std::vector<std::string> names() const {
    std::vector<std::string> names;
    for (const Entry& entry : entries_) {
      if (entry.key != kFree && entry.key != kBeingWritten)
        names.emplace_back(entry.name.data(), strnlen(entry.name.data(), entry.name.size()));
    }
    return names;
  }

 private:
  static constexpr uint64_t kFree = 0;
  static constexpr uint64_t kBeingWritten = 2;  // Keys are odd.

  struct Entry {
    std::atomic<uint64_t> key;
    std::array<char, 56> name;
  };

  static std::string_view base_name(std::string_view path) {
    const size_t slash = path.rfind('/');
    return slash == std::string_view::npos ? path : path.substr(slash + 1);
  }

  // Hashes only the first 15 characters, which is all that the kernel keeps of a process's name.
  static uint64_t key_of(std::string_view path) {
    return std::hash<std::string_view>()(base_name(path).substr(0, 15)) | 1;
  }

  std::array<Entry, kCapacity> entries_;
};

}  // namespace tensan::checker
