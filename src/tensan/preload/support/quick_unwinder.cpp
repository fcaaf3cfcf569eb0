#include "tensan/preload/support/quick_unwinder.h"

#include <unwind.h>

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>

namespace tensan::preload {
namespace {

// DWARF's numbers for x86-64.
constexpr size_t kFramePointer = 6;
constexpr size_t kStackPointer = 7;
constexpr size_t kReturnAddress = 16;

// libgcc keeps this layout for programs that were built before GCC 3.
struct FrameState {
  enum Saved : char { kUnchanged, kAtOffset };

  void* unused_cfa;
  void* unused_handler;
  long cfa_offset;
  long unused_arguments_size;
  std::array<long, kReturnAddress + 2> offsets;
  unsigned short cfa_register;
  unsigned short return_column;
  std::array<Saved, kReturnAddress + 2> saved;
};

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" FrameState* __frame_state_for(void* pc, FrameState* state);

namespace {

constexpr int kIndexBits = 15;
constexpr uintptr_t kWordBytes = sizeof(uintptr_t);

// How to get from a frame to its caller's, for one return address.
struct Rule {
  uint64_t tag : 32;          // The address, without the bits that its place in the cache gives.
  uint64_t frame_words : 24;  // From the base to the caller's stack pointer; 0 ends the walk.
  uint64_t saved_words : 7;   // From there down to the caller's frame pointer, if that is saved.
  uint64_t uses_frame_pointer : 1;
};

constinit std::array<std::atomic<uint64_t>, size_t{1} << kIndexBits> cache = {};

[[gnu::noinline]] Rule read_rule(void* return_address) {
  Rule rule = {};
  FrameState state;
  // Without a table libgcc would read the code itself, and the address may not be code.
  if (_Unwind_FindEnclosingFunction(return_address) == nullptr ||
      __frame_state_for(static_cast<char*>(return_address) - 1, &state) == nullptr) {
    return rule;
  }
  const auto frame_words = static_cast<uint64_t>(state.cfa_offset) / kWordBytes;
  const bool saves = state.saved[kFramePointer] == FrameState::kAtOffset;
  const auto saved_words =
      saves ? static_cast<uint64_t>(-state.offsets[kFramePointer]) / kWordBytes : 0;
  const bool is_usual =
      (state.cfa_register == kStackPointer || state.cfa_register == kFramePointer) &&
      state.saved[kReturnAddress] == FrameState::kAtOffset && state.offsets[kReturnAddress] == -8 &&
      (saves || state.saved[kFramePointer] == FrameState::kUnchanged);
  if (!is_usual || frame_words > 0xffffff || saved_words > 0x7f) return rule;
  rule.frame_words = frame_words & 0xffffff;
  rule.saved_words = saved_words & 0x7f;
  rule.uses_frame_pointer = state.cfa_register == kFramePointer;
  return rule;
}

Rule rule_for(void* return_address) {
  const auto address = reinterpret_cast<uintptr_t>(return_address);
  const auto tag = static_cast<uint32_t>(address >> kIndexBits);
  std::atomic<uint64_t>& slot = cache[(address ^ tag) % cache.size()];
  auto rule = std::bit_cast<Rule>(slot.load(std::memory_order_relaxed));
  if (rule.tag != tag) [[unlikely]] {
    rule = read_rule(return_address);
    rule.tag = tag;
    slot.store(std::bit_cast<uint64_t>(rule), std::memory_order_relaxed);
  }
  return rule;
}

}  // namespace

size_t unwind_quickly(const Frame* frame, std::span<void*> addresses) {
  constexpr ptrdiff_t kLargestFrameWords = ptrdiff_t{1} << 24;
  auto* stack_pointer = reinterpret_cast<void* const*>(frame + 1);
  auto* frame_pointer = reinterpret_cast<void* const*>(frame->caller);
  size_t count = 0;
  while (stack_pointer[-1] != nullptr) {
    void* const address = addresses[count++] = stack_pointer[-1];
    if (count == addresses.size()) break;
    const Rule rule = rule_for(address);
    void* const* const next =
        (rule.uses_frame_pointer ? frame_pointer : stack_pointer) + rule.frame_words;
    if (next <= stack_pointer || next - stack_pointer > kLargestFrameWords) break;
    if (rule.saved_words != 0)
      frame_pointer = static_cast<void* const*>(*(next - rule.saved_words));
    stack_pointer = next;
  }
  return count;
}

void forget_unwind_rules() {
  for (std::atomic<uint64_t>& slot : cache) {
    if (slot.load(std::memory_order_relaxed) != 0) slot.store(0, std::memory_order_relaxed);
  }
}

}  // namespace tensan::preload
