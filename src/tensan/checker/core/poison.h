// The pattern at the start of a freed block that is held back from reuse.
//
// glibc overwrites the same 16 bytes, so a program that goes on using them usually crashes. Leaving
// them intact would hide that fault.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "tensan/base/memory.h"

namespace tensan::checker {

// As a pointer it is a kernel address that stands for its block, and as a double it is a NaN.
class Poison {
 public:
  static constexpr size_t kBytes = 16;

  // The block is aligned to 16 bytes.
  explicit Poison(uintptr_t block_start)
      : start_(internal::pointer_to(block_start)),
        word_(kLeast | std::rotl(block_start, 8) | (kReachBytes / 2) | kFirstByte) {}

  void write() const {
    const std::array words = {word_, word_};
    __builtin_memcpy(start_, words.data(), kBytes);
  }

  bool is_intact() const {
    std::array<uint64_t, 2> words;
    __builtin_memcpy(words.data(), start_, kBytes);
    return ((words[0] ^ word_) | (words[1] ^ word_)) == 0;
  }

  // Whether the address is near this pattern, or any, taken as a pointer.
  bool leads_to(uintptr_t address) const { return address / kReachBytes == word_ / kReachBytes; }
  static bool any_leads_to(uintptr_t address) { return address >= kLeast; }

 private:
  static constexpr uint64_t kLeast = 0xffff800000000000;
  static constexpr uint64_t kReachBytes = 4096;
  static constexpr uint64_t kFirstByte = 0x90;  // Not 0, which a string's end or a flag would be.

  void* start_;
  uint64_t word_;
};

}  // namespace tensan::checker
