#include "tensan/tensor/fence.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "tensan/base/text/text.h"

namespace tensan::internal {
namespace {

constexpr size_t kPatternBytes = 128;
using FencePattern = std::array<uint64_t, kPatternBytes / sizeof(uint64_t)>;

// Without zeros or runs, so that filling with any one value changes nearly every byte.
constexpr auto kUnsaltedPattern = [] {
  std::array<std::byte, kPatternBytes> bytes{};
  for (size_t i = 0; i < bytes.size(); ++i)
    bytes[i] = static_cast<std::byte>(0x81 + (i * 37 % 113));
  return std::bit_cast<FencePattern>(bytes);
}();

FencePattern salted_pattern(std::byte salt) {
  FencePattern pattern = kUnsaltedPattern;
  for (uint64_t& word : pattern) word ^= std::to_integer<uint64_t>(salt) * 0x0101010101010101;
  return pattern;
}

}  // namespace

void write_fence(std::span<std::byte> fence, std::byte salt) {
  if (fence.empty()) return;
  std::memcpy(fence.data(), salted_pattern(salt).data(), std::min(fence.size(), kPatternBytes));
  for (size_t done = kPatternBytes; done < fence.size(); done *= 2)
    std::memcpy(&fence[done], fence.data(), std::min(done, fence.size() - done));
}

const std::byte* find_damage(std::span<const std::byte> fence, std::byte salt) {
  if (fence.empty()) return nullptr;
  const FencePattern pattern = salted_pattern(salt);
  // The fence is intact if it starts with the pattern and then repeats itself.
  const size_t first = std::min(fence.size(), kPatternBytes);
  if (std::memcmp(fence.data(), pattern.data(), first) == 0 &&
      std::memcmp(fence.data(), fence.data() + first, fence.size() - first) == 0) {
    return nullptr;
  }
  const std::span<const std::byte> expected = std::as_bytes(std::span(pattern));
  for (size_t i = 0; i < fence.size(); ++i) {
    if (fence[i] != expected[i % kPatternBytes]) return &fence[i];
  }
  return nullptr;
}

Finding NamedArray::overflow(int64_t offset_bytes, std::string_view verb, Stack stack) const {
  const bool before = offset_bytes < 0;
  const auto size = static_cast<int64_t>(element_bytes);
  return {.kind = kWorkspaceOverflow,
          .message = fmt::format("{} {} ({} of {}) was {} {}, at index {}",
                                 operand != nullptr ? operand : "workspace slice", quote(name),
                                 counted(count, "element"), counted(element_bytes, "byte"), verb,
                                 before ? "before its start" : "past its end",
                                 (before ? offset_bytes - size + 1 : offset_bytes) / size),
          .stacks = {std::move(stack)},
          .hint = operand != nullptr
                      ? "check the bounds of the loops, and that infer refuses whatever the kernel "
                        "cannot handle"
                      : "give each array a slice of its own, with its own element type and count"};
}

}  // namespace tensan::internal
