// Memory between guard pages, in which the operator audit keeps operands and workspace slices. An
// access to a guard page faults in any code, instrumented or not.
//
//   | guard pages | fence | the array | fence | guard pages |
//
// Pages are protected whole, so an array can be flush against one guard only. The fences fill the
// rest of its pages.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "tensan/tensor/fence.h"

namespace tensan::internal {

// Which end of an array touches a guard.
enum class GuardSide : uint8_t { kStart, kEnd, kNeither };

struct Placement {
  GuardSide guard_side;
  std::byte garbage;           // Varies the bytes around the array.
  size_t alignment_bytes = 1;  // The alignment promised to the user: a power of two.
  size_t readable_bytes = 0;   // How much may be read past the array's end.
};

class GuardedArray {
 public:
  // Its contents start out unspecified. Throws Error if the memory cannot be mapped.
  GuardedArray(const NamedArray& array, const Placement& placement);
  GuardedArray(const GuardedArray&) = delete;
  GuardedArray& operator=(const GuardedArray&) = delete;
  ~GuardedArray();

  // The live GuardedArray whose pages or guards contain `address`, or null.
  static GuardedArray* around(const void* address);

  std::span<std::byte> bytes() const { return bytes_; }

  // The first fence byte that has been overwritten, or null. Call this last: it unpoisons the
  // fences, so ASan no longer reports accesses to them.
  const std::byte* damage() const;

  Finding overflow(const void* address, std::string_view verb, Stack stack) const;

  // How far outside the array `address` is.
  size_t distance_bytes(const void* address) const;

  // Unprotects the guard page that contains `address`, and fills it with Placement::garbage.
  void open_guard(const void* address, bool for_writing);
  bool is_guard_open(const void* address) const;

 private:
  bool is_open_locked(const std::byte* page) const;

  std::span<std::byte> front_fence() const { return {pages_.data(), bytes_.data()}; }
  std::span<std::byte> back_fence() const {
    return {bytes_.data() + bytes_.size(), pages_.data() + pages_.size()};
  }

  const NamedArray array_;
  const std::byte garbage_;
  std::span<std::byte> pages_;  // Between the guards.
  std::span<std::byte> bytes_;
  std::vector<std::byte*> open_guards_;
  GuardedArray* next_live_ = nullptr;
};

// While one exists, a new Workspace keeps each slice in a GuardedArray. That holds on every thread,
// since a kernel's helper threads may make workspaces too.
class GuardedWorkspaces {
 public:
  struct alignas(4) Settings {
    GuardSide guard_side;
    std::byte garbage;  // Varies the bytes around the slices.
    std::byte fill;     // The slices' initial contents.
    bool enabled = true;
  };

  explicit GuardedWorkspaces(Settings settings);
  GuardedWorkspaces(const GuardedWorkspaces&) = delete;
  GuardedWorkspaces& operator=(const GuardedWorkspaces&) = delete;
  ~GuardedWorkspaces();

  static Settings current();

 private:
  const Settings previous_;
};

}  // namespace tensan::internal
