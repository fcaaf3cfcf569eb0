#include "tensan/base/system/blocked_call.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#include <charconv>

#include "tensan/base/arch/context.h"
#include "tensan/base/system/thread.h"
#include "tensan/base/text/scan.h"
#include "tensan/base/text/text.h"

namespace tensan::internal {
namespace {

bool take_hex(std::string_view& line, uintptr_t& value) {
  std::string_view field = take_field(line, ' ');
  return skip(field, "0x") &&
         std::from_chars(std::to_address(field.begin()), std::to_address(field.end()), value, 16)
                 .ec == std::errc();
}

uintptr_t futex_command(uintptr_t operation) {
  return operation & static_cast<uint32_t>(FUTEX_CMD_MASK);
}

}  // namespace

std::optional<BlockedCall> BlockedCall::parse(std::string_view line) {
  BlockedCall call = {.number = parse_integer(take_field(line, ' ')).value_or(-1)};
  bool is_whole = call.number >= 0;
  for (uintptr_t& argument : call.arguments) is_whole = is_whole && take_hex(line, argument);
  is_whole =
      is_whole && take_hex(line, call.stack_pointer) && take_hex(line, call.instruction_pointer);
  return is_whole ? std::optional(call) : std::nullopt;
}

std::optional<BlockedCall> BlockedCall::of(pid_t thread, pid_t process) {
  std::array<char, 192> buffer;
  return parse(read_thread_file(thread, "syscall", buffer, process));
}

// To restart a call, the kernel moves the context back by one instruction.
bool BlockedCall::was_interrupted_at(const ucontext_t& context) const {
  constexpr uintptr_t kMostInstructionBytes = 4;
  const uintptr_t here = internal::instruction_pointer(context);
  return internal::stack_pointer(context) == stack_pointer && here <= instruction_pointer &&
         instruction_pointer - here <= kMostInstructionBytes &&
         second_argument(context) == arguments[1];
}

bool BlockedCall::is_futex_wait() const {
  const uintptr_t command = futex_command(arguments[1]);
  return number == SYS_futex && (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET);
}

bool BlockedCall::is_private() const { return (arguments[1] & FUTEX_PRIVATE_FLAG) != 0; }

// The lock's word is 2 while it is held and has waiters.
bool BlockedCall::is_for_lock() const {
  return is_private() && futex_command(arguments[1]) == FUTEX_WAIT &&
         static_cast<uint32_t>(arguments[2]) == 2;
}

}  // namespace tensan::internal
