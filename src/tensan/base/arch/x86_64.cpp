// context.h, for x86-64.
#ifdef __x86_64__

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <span>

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

uintptr_t second_argument(const ucontext_t& context) {
  return static_cast<uintptr_t>(context.uc_mcontext.gregs[REG_RSI]);
}

intptr_t system_call_result(const ucontext_t& context) {
  return context.uc_mcontext.gregs[REG_RAX];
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

void restart_system_call(ucontext_t& context, std::optional<long> number) {
  constexpr uint8_t kMoveToEax = 0xb8;
  constexpr std::array<uint8_t, 3> kLoadEdiFromStack = {0x8b, 0x7c, 0x24};  // And an offset.
  constexpr std::array<uint8_t, 2> kSyscall = {0x0f, 0x05};
  constexpr size_t kMoveBytes = 5;
  using Code = std::array<uint8_t, kMoveBytes + kLoadEdiFromStack.size() + 1 + kSyscall.size()>;
  greg_t* const registers = context.uc_mcontext.gregs;
  const uintptr_t address = instruction_pointer(context) - sizeof(Code);
  if (registers[REG_RAX] != -EINTR || !is_readable(address)) return;
  const std::span code(*pointer_to<const Code>(address));
  const bool loads_edi = std::ranges::equal(code.subspan(kMoveBytes, 3), kLoadEdiFromStack);
  const std::span move = code.subspan(loads_edi ? 0 : kLoadEdiFromStack.size() + 1, kMoveBytes);
  if (!number && move[0] == kMoveToEax) number = move[1] + (256 * move[2]);
  if (!number || !std::ranges::equal(code.last(kSyscall.size()), kSyscall)) return;
  registers[REG_RAX] = *number;
  registers[REG_RIP] -= std::ssize(kSyscall);
}

}  // namespace tensan::internal

#endif
