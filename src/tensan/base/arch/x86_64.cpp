// context.h, for x86-64.
#ifdef __x86_64__

#include <csignal>

#include "tensan/base/arch/context.h"
#include "tensan/base/build.h"
#include "tensan/base/memory.h"

namespace tensan::internal {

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
  // If the jump was not a call, this is an arbitrary word of the caller's frame, which ASan may
  // have poisoned. That is why ASan is off for this function.
  const greg_t pushed = *reinterpret_cast<const greg_t*>(sp);  // NOLINT(performance-no-int-to-ptr)
  if (pushed <= 0) return false;
  context.uc_mcontext.gregs[REG_RIP] = pushed - 1;
  context.uc_mcontext.gregs[REG_RSP] += static_cast<greg_t>(sizeof(greg_t));
  return true;
}

}  // namespace tensan::internal

#endif
