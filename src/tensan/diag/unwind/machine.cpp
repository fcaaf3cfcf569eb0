#include "tensan/diag/unwind/machine.h"

#include <csignal>

#include "tensan/diag/build.h"
#include "tensan/diag/system.h"

namespace tensan::internal {

#if defined(__x86_64__)

TENSAN_UNINSTRUMENTED uintptr_t instruction_pointer(const ucontext_t& context) {
  return static_cast<uintptr_t>(context.uc_mcontext.gregs[REG_RIP]);
}

TENSAN_UNINSTRUMENTED uintptr_t stack_pointer(const ucontext_t& context) {
  return static_cast<uintptr_t>(context.uc_mcontext.gregs[REG_RSP]);
}

std::optional<bool> fault_is_write(const ucontext_t& context) {
  constexpr greg_t kPageFault = 14;
  constexpr greg_t kWriteBit = 2;
  if (context.uc_mcontext.gregs[REG_TRAPNO] != kPageFault) return std::nullopt;
  return (context.uc_mcontext.gregs[REG_ERR] & kWriteBit) != 0;
}

[[gnu::no_sanitize_address]] bool undo_call(ucontext_t& context) {
  const uintptr_t sp = stack_pointer(context);
  if (sp % sizeof(greg_t) != 0 || !is_readable(sp)) return false;
  // If the jump was no call, this is any word of the caller's frame, even one that ASan poisoned.
  const greg_t pushed = *reinterpret_cast<const greg_t*>(sp);  // NOLINT(performance-no-int-to-ptr)
  if (pushed <= 0) return false;
  context.uc_mcontext.gregs[REG_RIP] = pushed - 1;
  context.uc_mcontext.gregs[REG_RSP] += static_cast<greg_t>(sizeof(greg_t));
  return true;
}

#elif defined(__aarch64__)

TENSAN_UNINSTRUMENTED uintptr_t instruction_pointer(const ucontext_t& context) {
  return context.uc_mcontext.pc;
}

TENSAN_UNINSTRUMENTED uintptr_t stack_pointer(const ucontext_t& context) {
  return context.uc_mcontext.sp;
}

std::optional<bool> fault_is_write(const ucontext_t& context) {
  constexpr uint64_t kWriteBit = 64;
  for (const unsigned char* next = context.uc_mcontext.__reserved;;) {
    const auto* record = reinterpret_cast<const esr_context*>(next);
    if (record->head.magic == ESR_MAGIC) return (record->esr & kWriteBit) != 0;
    if (record->head.size == 0) return std::nullopt;  // QEMU leaves the record out.
    next += record->head.size;
  }
}

bool undo_call(ucontext_t& context) {
  constexpr uint64_t kInstructionBytes = 4;
  const uint64_t link = context.uc_mcontext.regs[30];
  if (link < kInstructionBytes) return false;
  context.uc_mcontext.pc = link - kInstructionBytes;
  return true;
}

#else
#error "tensan reads signal contexts on x86-64 and aarch64 only."
#endif

}  // namespace tensan::internal
