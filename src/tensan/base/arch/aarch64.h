// aarch64, with the AAPCS64 calling convention. Include base/arch/processor.h instead.
// x86_64.h explains each name.
#pragma once

#include <elf.h>

#include <array>
#include <cstddef>
#include <cstdint>

// On aarch64, Clang's __builtin_dwarf_cfa gives the frame pointer, so Clang needs another builtin.
#ifdef __clang__
#define TENSAN_CALLERS_STACK_POINTER() static_cast<void* const*>(__builtin_sponentry())
#else
#define TENSAN_CALLERS_STACK_POINTER() static_cast<void* const*>(__builtin_dwarf_cfa())
#endif

namespace tensan::internal::arch {

inline constexpr int kAddressBits = 48;
inline constexpr uintptr_t kInstructionAlignment = 4;

inline constexpr size_t kIntegerRegisters = 8;
inline constexpr size_t kFloatRegisters = 8;
inline constexpr bool kPacksComplexFloat = false;

inline constexpr bool kCallPushesReturnAddress = false;
// The thread-local variables lie above the thread's structure.
inline constexpr bool kThreadIsAtTopOfStack = false;

inline constexpr size_t kDwarfFramePointer = 29;
inline constexpr size_t kDwarfStackPointer = 31;
inline constexpr size_t kDwarfReturnAddress = 30;
inline constexpr size_t kDwarfRegisters = 97;

inline constexpr std::array<uint64_t, 3> kAddressRelocations = {
    R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT, R_AARCH64_ABS64};

inline void relax() { asm volatile("yield"); }

// Pointer authentication puts its code in the bits above the address.
inline void* without_signature(void* return_address) {
  constexpr uintptr_t kMask = (uintptr_t{1} << kAddressBits) - 1;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(return_address) & kMask);
}

}  // namespace tensan::internal::arch
