// context.h, for aarch64.
#ifdef __aarch64__

#include <csignal>

#include "tensan/base/arch/context.h"
#include "tensan/base/build.h"

namespace tensan::internal {

TENSAN_UNINSTRUMENTED uintptr_t instruction_pointer(const ucontext_t& context) {
  return context.uc_mcontext.pc;
}

TENSAN_UNINSTRUMENTED uintptr_t stack_pointer(const ucontext_t& context) {
  return context.uc_mcontext.sp;
}

uintptr_t second_argument(const ucontext_t& context) { return context.uc_mcontext.regs[1]; }

intptr_t system_call_result(const ucontext_t& context) {
  return static_cast<intptr_t>(context.uc_mcontext.regs[0]);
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

void restart_system_call(ucontext_t& /*context*/, std::optional<long> /*number*/) {}

}  // namespace tensan::internal

#endif
