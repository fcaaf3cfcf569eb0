#include "tensan/checker/core/quick_unwinder.h"

#include <unwind.h>

#include <bit>

#include "tensan/checker/core/arena.h"

namespace tensan::checker {

namespace {

using namespace internal::arch;

// The result of __frame_state_for. libgcc keeps this layout for programs built before GCC 3.
struct LibgccRules {
  enum Saved : char { kUnchanged, kAtOffset };

  void* unused_cfa;
  void* unused_handler;
  long cfa_offset;
  long unused_arguments_size;
  std::array<long, kDwarfRegisters + 1> offsets;
  unsigned short cfa_register;
  unsigned short return_column;
  std::array<Saved, kDwarfRegisters + 1> saved;
};

constexpr long kWordBytes = sizeof(uintptr_t);

// Where a call pushes the return address, a frame's saved registers are near its top.
constexpr int kSavedBits = kCallPushesReturnAddress ? 7 : 15;
constexpr int kFrameBits = 30 - kSavedBits;

uintptr_t words_below(uintptr_t address, uintptr_t words) {
  return address - (words * sizeof(uintptr_t));
}

uintptr_t word_at(uintptr_t address) { return *pointer_to<const uintptr_t>(address); }

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" LibgccRules* __frame_state_for(void* pc, LibgccRules* rules);

// How to get from a frame to its caller's, for one return address.
struct QuickUnwinder::Rule {
  uint64_t tag : 32;  // The address, without the bits that its index in the cache implies.
  // From the base register to the caller's stack pointer; 0 ends the walk.
  uint64_t frame_words : kFrameBits;
  // From there down to the frame record: the caller's frame pointer, with the return address above
  // it. Where a call pushes the return address, that is in the top word instead.
  uint64_t saved_words : kSavedBits;
  uint64_t saves_frame_pointer : 1;
  uint64_t is_based_on_frame_pointer : 1;
};

[[gnu::noinline]] QuickUnwinder::Rule QuickUnwinder::read_rule(void* return_address) {
  LibgccRules rules;
  // Check first that the address has an unwind table. Without one, libgcc would read the
  // instructions at the address, which may not be code.
  if (_Unwind_FindEnclosingFunction(return_address) == nullptr ||
      __frame_state_for(static_cast<char*>(return_address) - 1, &rules) == nullptr ||
      rules.saved[kDwarfReturnAddress] != LibgccRules::kAtOffset) {
    return {};
  }
  const bool saves = rules.saved[kDwarfFramePointer] == LibgccRules::kAtOffset;
  const long return_offset = rules.offsets[kDwarfReturnAddress];
  const long record_offset = saves ? rules.offsets[kDwarfFramePointer] : return_offset - kWordBytes;
  const long frame_words = rules.cfa_offset / kWordBytes;
  const long saved_words = -record_offset / kWordBytes;
  const bool is_usual =
      (rules.cfa_register == kDwarfStackPointer || rules.cfa_register == kDwarfFramePointer) &&
      return_offset == (kCallPushesReturnAddress ? -kWordBytes : record_offset + kWordBytes) &&
      (saves || rules.saved[kDwarfFramePointer] == LibgccRules::kUnchanged);
  if (!is_usual || frame_words >> kFrameBits != 0 || saved_words >> kSavedBits != 0) return {};
  return {.tag = 0,
          .frame_words = static_cast<uint64_t>(frame_words) & ((1U << kFrameBits) - 1),
          .saved_words = static_cast<uint64_t>(saved_words) & ((1U << kSavedBits) - 1),
          .saves_frame_pointer = saves,
          .is_based_on_frame_pointer = rules.cfa_register == kDwarfFramePointer};
}

inline QuickUnwinder::Rule QuickUnwinder::rule_for(void* return_address) {
  const uintptr_t instruction = address_of(return_address) / kInstructionAlignment;
  const auto tag = static_cast<uint32_t>(instruction >> kIndexBits);
  std::atomic<uint64_t>& slot = rules_[(instruction ^ tag) % rules_.size()];
  auto rule = std::bit_cast<Rule>(slot.load(kRelaxed));
  if (rule.tag != tag) [[unlikely]] {
    rule = read_rule(return_address);
    rule.tag = tag;
    slot.store(std::bit_cast<uint64_t>(rule), kRelaxed);
  }
  return rule;
}

uintptr_t QuickUnwinder::step(CallSite& site, uintptr_t stack_end) {
  constexpr uintptr_t kLargestFrameBytes = uintptr_t{1} << 27;
  const Rule rule = rule_for(site.return_address);
  const uintptr_t top = (rule.is_based_on_frame_pointer ? site.frame_pointer : site.stack_pointer) +
                        (uintptr_t{rule.frame_words} * sizeof(uintptr_t));
  if (top <= site.stack_pointer || top - site.stack_pointer > kLargestFrameBytes || top > stack_end)
    return 0;
  const uintptr_t saved_words = rule.saved_words;
  if (rule.saves_frame_pointer) site.frame_pointer = word_at(words_below(top, saved_words));
  const uintptr_t slot = words_below(top, kCallPushesReturnAddress ? 1 : saved_words - 1);
  site.return_address = without_signature(pointer_to(word_at(slot)));
  site.stack_pointer = top;
  return site.return_address != nullptr ? slot : 0;
}

size_t QuickUnwinder::unwind(const CallSite& site, std::span<void*> addresses,
                             uintptr_t stack_end) {
  if (site.return_address == nullptr || addresses.empty()) return 0;
  CallSite frame = site;
  size_t count = 0;
  do {
    addresses[count++] = frame.return_address;
  } while (count < addresses.size() && step(frame, stack_end) != 0);
  return count;
}

void QuickUnwinder::forget_rules() {
  for (std::atomic<uint64_t>& slot : rules_) {
    // Only nonzero slots are written, so that untouched pages still use no memory.
    if (slot.load(kRelaxed) != 0) slot.store(0, kRelaxed);
  }
}

}  // namespace tensan::checker
