#include "tensan/diag/output/finding_memory.h"

#include <bit>
#include <functional>

namespace tensan::internal {

uint64_t identity_of(const FindingView& finding) {
  constexpr std::hash<std::string_view> kHash;
  uint64_t result = kHash(finding.kind.name) ^ static_cast<uint64_t>(finding.process);
  const auto mix = [&](uint64_t part) { result = std::rotl(result, 1) ^ part; };
  for (const StackView& stack : finding.stacks) {
    const auto bytes = std::as_bytes(stack.addresses);
    mix(kHash({reinterpret_cast<const char*>(bytes.data()), bytes.size()}));
    for (const FrameView& frame : stack.frames) {
      mix(kHash(frame.file));
      mix(kHash({reinterpret_cast<const char*>(&frame.line), sizeof frame.line}));
    }
  }
  for (const Field& field : finding.fields) mix(kHash(field.value));
  if (finding.stacks.empty()) mix(kHash(finding.message));
  return result;
}

// The slot that holds `identity`, or else a free one nearby, or else the last one probed.
size_t FindingMemory::slot_for(uint64_t identity) const {
  constexpr size_t kProbes = 16;
  size_t slot = identity % (kCapacity - kProbes);
  for (const size_t last = slot + kProbes - 1; slot < last; ++slot) {
    if (slots_[slot] == identity || slots_[slot] == 0) break;
  }
  return slot;
}

bool FindingMemory::contains(uint64_t identity) const {
  return identity == 0 ? has_zero_ : slots_[slot_for(identity)] == identity;
}

void FindingMemory::insert(uint64_t identity) {
  if (identity == 0) {
    has_zero_ = true;
  } else {
    slots_[slot_for(identity)] = identity;
  }
}

}  // namespace tensan::internal
