// Stands between the memory pool and the system. The suite is linked with --wrap for each function
// that is named here.
#pragma once

#include <sys/sysinfo.h>

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

namespace tensan::test {

// Affects the thread that made it, for as long as it exists.
struct FakeSystem {
  FakeSystem();
  FakeSystem(const FakeSystem&) = delete;
  FakeSystem& operator=(const FakeSystem&) = delete;
  ~FakeSystem();

  int failing_aligned_allocs = 0;  // How many of the next calls fail.
  bool operator_new_fails = false;
  std::optional<struct sysinfo> machine;         // What sysinfo says. If empty, it fails.
  std::vector<std::span<std::byte>> huge_pages;  // The ranges that madvise was asked to back so.
};

// The bytes that malloc has handed out and not got back.
size_t heap_bytes();

}  // namespace tensan::test
