#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <span>

namespace tensan::checker {

// 0 is for no stack.
using StackId = uint32_t;
inline constexpr int kStackIdBits = 18;

// Keeps stacks for the life of the process, each under a small number. It takes no lock, and does
// not call malloc.
class StackStore {
 public:
  static constexpr size_t kMostFrames = 16;
  static constexpr size_t kCapacity = (size_t{1} << kStackIdBits) - 1;

  // Equal stacks get one ID, unless two threads are the first to add them at the same time. The
  // result is 0 if the store is full, or there is no memory.
  StackId keep(std::span<void* const> frames);

  std::span<void* const> frames(StackId id) const;

 private:
  struct Entry {
    uint64_t hash;
    StackId next;  // In its hash chain.
    uint32_t size;
    std::array<void*, kMostFrames> frames;
  };

  // Entries are mapped a page at a time, since most programs need few.
  static constexpr size_t kEntriesInPage = 2048;
  using Page = std::array<Entry, kEntriesInPage>;

  Entry& entry(StackId id) const;
  StackId add(std::atomic<StackId>& chain, uint64_t hash, std::span<void* const> frames);

  std::array<std::atomic<Page*>, (kCapacity + 1) / kEntriesInPage> pages_ = {};
  std::array<std::atomic<StackId>, size_t{1} << 14> chains_ = {};
  std::atomic<StackId> count_{0};
};

}  // namespace tensan::checker
