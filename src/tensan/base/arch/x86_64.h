// x86-64, with the System V calling convention. Include base/arch/processor.h instead.
#pragma once

#include <elf.h>

#include <array>
#include <cstddef>
#include <cstdint>

// What the stack pointer of the current function's caller will be when this function has returned.
#define TENSAN_CALLERS_STACK_POINTER() (static_cast<void* const*>(__builtin_frame_address(0)) + 2)

namespace tensan::internal::arch {

// The width of the addresses that the kernel gives out, unless a program asks for higher ones.
inline constexpr int kAddressBits = 47;
inline constexpr uintptr_t kInstructionAlignment = 1;

// The registers for arguments. Further arguments go on the stack, in words of 8 bytes.
inline constexpr size_t kIntegerRegisters = 6;
inline constexpr size_t kFloatRegisters = 8;
// Whether both parts of a single-precision complex number are passed in one register.
inline constexpr bool kPacksComplexFloat = true;

// Whether a call pushes its return address. If not, the callee saves it beside the frame pointer.
inline constexpr bool kCallPushesReturnAddress = true;

// Whether glibc keeps a thread's descriptor (struct pthread) in the top page of its stack.
inline constexpr bool kThreadIsAtTopOfStack = true;

// DWARF's numbers for registers, and how many libgcc's tables have.
inline constexpr size_t kDwarfFramePointer = 6;
inline constexpr size_t kDwarfStackPointer = 7;
inline constexpr size_t kDwarfReturnAddress = 16;
inline constexpr size_t kDwarfRegisters = 17;

// The ELF relocations that store the address of a symbol. The last is for a variable.
inline constexpr std::array<uint64_t, 3> kAddressRelocations = {R_X86_64_JUMP_SLOT,
                                                                R_X86_64_GLOB_DAT, R_X86_64_64};

// Tells the processor that this is a spin loop.
inline void relax() { __builtin_ia32_pause(); }

// A return address from the stack, without any signature that the processor has added to it.
inline void* without_signature(void* return_address) { return return_address; }

}  // namespace tensan::internal::arch
