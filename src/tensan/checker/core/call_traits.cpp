#include "tensan/checker/core/call_traits.h"

#include <algorithm>
#include <functional>

#include "tensan/base/random.h"

namespace tensan::checker {

[[gnu::noinline]] void CallTraits::add(const contracts::Call& call) {
  using contracts::Role;
  const auto mix = [](uint64_t hash, size_t index, int64_t value) {
    return internal::scramble(hash ^ (index << 32) ^ static_cast<uint64_t>(value + 2));
  };
  const uint64_t routine = std::hash<std::string_view>()(call.signature().routine().name.view());
  uint64_t options = routine;
  for (const size_t index : contracts::Each(call.signature().passed())) {
    const Role role = call.argument(index).role;
    const int64_t value = call.value(index);
    if (role == Role::kLetter || role == Role::kFlag) options = mix(options, index, value);
    if (role == Role::kInteger || role == Role::kIncrement)
      insert(mix(routine, index, std::clamp<int64_t>(value, -1, 2)));
  }
  const size_t rows = call.index_of("m");
  const size_t columns = call.index_of("n");
  const bool has_shape = rows != contracts::kNoArgument && columns != contracts::kNoArgument;
  insert(mix(options, contracts::kMostArguments,
             has_shape ? std::clamp<int64_t>(call.value(rows) - call.value(columns), -1, 1) : 0));
}

void CallTraits::insert(uint64_t fact) {
  constexpr size_t kProbes = 8;
  const auto trait = static_cast<uint32_t>(fact >> 32) | 1;
  for (size_t probe = 0; probe < kProbes; ++probe) {
    uint32_t held = 0;
    if (slots_[((trait >> 1) + probe) % kCapacity].compare_exchange_strong(held, trait) ||
        held == trait) {
      return;
    }
  }
}

size_t CallTraits::take(std::span<uint32_t> traits) {
  is_wanted_ = true;
  size_t count = 0;
  for (std::atomic<uint32_t>& slot : slots_) {
    if (slot.load(std::memory_order_relaxed) == 0) continue;
    const uint32_t trait = slot.exchange(0);
    if (trait != 0 && count < traits.size()) traits[count++] = trait;
  }
  return count;
}

}  // namespace tensan::checker
