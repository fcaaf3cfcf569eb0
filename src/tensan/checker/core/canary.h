// The pattern that follows a heap block, so that a write past its end shows.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "tensan/base/memory.h"
#include "tensan/base/random.h"

namespace tensan::checker {

class Canary {
 public:
  static constexpr size_t kLeastBytes = 16;
  static constexpr size_t kMostBytes = 1024;

  // A block and its canary together are longer than this, so they take up at least 64 bytes.
  static constexpr size_t kShortBytes = 48;

  // A longer canary measures a longer overrun, and keeps it from damaging the heap.
  static constexpr size_t bytes_after(size_t block_bytes) {
    if (block_bytes <= kShortBytes - kLeastBytes) [[unlikely]]
      return (kShortBytes + sizeof word_ - block_bytes) & ~(sizeof word_ - 1);
    return std::clamp(block_bytes / 32 / kLeastBytes * kLeastBytes, kLeastBytes, kMostBytes);
  }

  // Offsets of the first and last bytes that have changed.
  struct Damage {
    size_t first;
    size_t last;
  };

  // Every byte is from 0x90 to 0x9f, which is no common number or letter. The pattern depends on
  // the address, so that copying too much from one block to another does not copy it along.
  Canary(uintptr_t address, size_t size_bytes)
      : bytes_(internal::pointer_to<uint8_t>(address)),
        size_bytes_(size_bytes),
        word_(((internal::scramble(address) >> 4) & 0x0f0f0f0f0f0f0f0f) | 0x9090909090909090) {}

  size_t size_bytes() const { return size_bytes_; }

  void write() const {
    size_t i = 0;
    for (; i + sizeof word_ <= size_bytes_; i += sizeof word_)
      __builtin_memcpy(bytes_ + i, &word_, sizeof word_);
    for (; i < size_bytes_; ++i) bytes_[i] = expected(i);
  }

  [[gnu::always_inline]] bool is_intact() const {
    uint64_t difference = 0;
    size_t i = 0;
    for (uint64_t word = 0; i + sizeof word <= size_bytes_; i += sizeof word) {
      __builtin_memcpy(&word, bytes_ + i, sizeof word);
      difference |= word ^ word_;
    }
    for (; i < size_bytes_; ++i) difference |= uint64_t{bytes_[i]} ^ expected(i);
    return difference == 0;
  }

  // The same two for a canary of two to eight whole words, as a small block has. They are quicker.
  [[gnu::always_inline]] void write_short() const {
    for_each_pair([&](uint8_t* pair) {
      __builtin_memcpy(pair, &word_, sizeof word_);
      __builtin_memcpy(pair + sizeof word_, &word_, sizeof word_);
    });
  }

  [[gnu::always_inline]] bool is_short_intact() const {
    uint64_t difference = 0;
    for_each_pair([&](const uint8_t* pair) {
      std::array<uint64_t, 2> words;
      __builtin_memcpy(words.data(), pair, sizeof words);
      difference |= (words[0] ^ word_) | (words[1] ^ word_);
    });
    return difference == 0;
  }

  std::optional<Damage> damage() const {
    std::optional<Damage> found;
    for (size_t i = 0; i < size_bytes_; ++i) {
      if (bytes_[i] != expected(i)) found = {found ? found->first : i, i};
    }
    return found;
  }

 private:
  // The pairs of words overlap as needed, so that only one branch depends on the size.
  template <class Visit>
  [[gnu::always_inline]] void for_each_pair(const Visit& visit) const {
    visit(bytes_);
    if (size_bytes_ == kLeastBytes) [[likely]]
      return;
    for (size_t pair = 1; pair < 4; ++pair)
      visit(bytes_ + std::min(pair * kLeastBytes, size_bytes_ - kLeastBytes));
  }

  // The words are stored little-endian.
  uint8_t expected(size_t offset) const {
    return static_cast<uint8_t>((word_ >> (offset % sizeof word_ * 8)) & 0xff);
  }

  uint8_t* bytes_;
  size_t size_bytes_;
  uint64_t word_;
};

}  // namespace tensan::checker
