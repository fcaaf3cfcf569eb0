#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "tensan/checker/core/arena.h"
#include "tensan/checker/core/call_site.h"

namespace tensan::checker {

// A call's registers, as a trampoline has stored them on the stack. The arguments that the caller
// passed on the stack follow directly.
struct SavedCall {
  // Where arguments are, in words from the start.
  static constexpr size_t kIntegerRegisters = internal::arch::kIntegerRegisters;
  static constexpr size_t kFloatRegisters = internal::arch::kFloatRegisters;
  static constexpr size_t kFirstOnStack = kIntegerRegisters + kFloatRegisters + 6;

  const uint64_t& word(size_t place) const {
    return reinterpret_cast<const uint64_t*>(this)[place];
  }

  template <class T>
  T* pointer(size_t place) const {
    return pointer_to<T>(word(place));
  }

  void set_pointer(size_t place, const void* value) {
    reinterpret_cast<uint64_t*>(this)[place] = address_of(value);
  }

  CallSite site() const { return {return_address, address_of(this + 1), frame_pointer}; }

  std::array<uint64_t, kIntegerRegisters> integers;
  std::array<uint64_t, kFloatRegisters> floats;
  uint64_t integer_result;
  std::array<uint64_t, 2> float_results;
  uint64_t spare;  // For the trampoline's own use.
  uintptr_t frame_pointer;
  void* return_address;
};
static_assert(sizeof(SavedCall) == SavedCall::kFirstOnStack * sizeof(uint64_t));

}  // namespace tensan::checker
