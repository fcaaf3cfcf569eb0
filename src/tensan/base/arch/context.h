// Reads the registers in a signal handler's context, on each supported processor.
#pragma once

#include <ucontext.h>

#include <cstdint>
#include <optional>

namespace tensan::internal {

uintptr_t instruction_pointer(const ucontext_t& context);
uintptr_t stack_pointer(const ucontext_t& context);
uintptr_t second_argument(const ucontext_t& context);    // Of a system call.
intptr_t system_call_result(const ucontext_t& context);  // If one has just returned.

// Whether the access that faulted was a write, if the system says.
std::optional<bool> fault_is_write(const ucontext_t& context);

// Given a context at the target of a call, moves it back to the call, if it can.
bool undo_call(ucontext_t& context);

// If a handler's signal has cut a system call short with EINTR, makes the call start again when the
// handler returns. A call whose number is not given is restarted only if its code shows the number.
// It does nothing on aarch64, where the call's first argument has been overwritten by then.
void restart_system_call(ucontext_t& context, std::optional<long> number);

// Stack traces hold return addresses, which are looked up one byte earlier, inside the call. These
// two convert between an instruction's address and that form.
inline void* as_return_address(uintptr_t instruction) {
  if (instruction != UINTPTR_MAX) ++instruction;
  return reinterpret_cast<void*>(instruction);  // NOLINT(performance-no-int-to-ptr)
}
inline uintptr_t instruction_before(const void* return_address) {
  return return_address != nullptr ? reinterpret_cast<uintptr_t>(return_address) - 1 : 0;
}

}  // namespace tensan::internal
