#include "tensan/diag/crash/cause.h"

#include <cxxabi.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <exception>
#include <typeinfo>

#include "tensan/base/arch/context.h"
#include "tensan/base/memory.h"
#include "tensan/base/sanitizers/tsan.h"
#include "tensan/base/system/thread.h"
#include "tensan/base/text/text.h"
#include "tensan/diag/crash/signal_stack.h"

namespace tensan::internal {
namespace {

constexpr uintptr_t kPageBytes = 4096;

// Code may access this many bytes below its stack pointer: in the red zone, or with a store that
// also moves the pointer.
constexpr uintptr_t kBelowPointerBytes = 512;

bool is_fault(const SignalEvent& event) { return event.info->si_code > 0; }

bool is_memory_fault(const SignalEvent& event) {
  return is_fault(event) && (event.signal == SIGSEGV || event.signal == SIGBUS);
}

uintptr_t fault_address(const SignalEvent& event) {
  return reinterpret_cast<uintptr_t>(event.info->si_addr);
}

bool overflows_tsan(const SignalEvent& event) {
  return is_memory_fault(event) && is_tsan_out_of_frames(instruction_pointer(*event.context));
}

void describe_access(Writer& out, const SignalEvent& event) {
  const uintptr_t address = fault_address(event);
  if (event.info->si_code == SI_KERNEL) return out.write("access to an invalid address");
  const std::optional<bool> is_write = fault_is_write(*event.context);
  out.print("{} address {:#x}", !is_write ? "access to" : (*is_write ? "write to" : "read of"),
            address);
  if (address < kPageBytes) {
    out.write(" (a null pointer)");
  } else if (event.signal == SIGSEGV) {
    out.write(event.info->si_code == SEGV_ACCERR ? " (not permitted)" : " (not mapped)");
  } else {
    out.write(event.info->si_code == BUS_ADRALN
                  ? " (misaligned)"
                  : " (a mapped file is too short, or its disk full)");
  }
}

void describe_reason(Writer& out, const SignalEvent& event) {
  if (!is_fault(event) && event.info->si_pid != getpid()) {
    out.print("sent by process {}", event.info->si_pid);
  } else if (!is_fault(event)) {
    out.write(event.signal == SIGABRT ? "the program aborted" : "raised by the program");
  } else if (is_wild_jump(event)) {
    out.print("jump to address {:#x}, which holds no code", instruction_pointer(*event.context));
  } else if (is_memory_fault(event)) {
    describe_access(out, event);
  } else if (event.signal == SIGFPE) {
    out.write(event.info->si_code == FPE_INTDIV ? "integer division by zero, or overflow"
                                                : "arithmetic exception");
  } else {
    out.write("illegal instruction");
  }
}

}  // namespace

bool is_stack_overflow(const SignalEvent& event) {
  if (overflows_tsan(event)) return true;
  const uintptr_t sp = stack_pointer(*event.context);
  const uintptr_t address = fault_address(event);
  if (!is_memory_fault(event) || is_wild_jump(event) || sp < kPageBytes ||
      address < sp - kBelowPointerBytes) {
    return false;
  }
  const bool out_of_room = !is_readable(sp - kBelowPointerBytes);
  const ThreadStack stack = this_thread_stack();
  if (stack.low == 0) return out_of_room && address < sp + (16 * kPageBytes);
  if (address >= stack.low) return out_of_room && address < stack.low + kPageBytes;
  // A frame that is larger than the guard leaves the stack pointer in some other mapping.
  return out_of_room || stack.low - address <= stack.guard_bytes || address < sp + kPageBytes;
}

bool is_wild_jump(const SignalEvent& event) {
  const uintptr_t pc = instruction_pointer(*event.context);
  return is_memory_fault(event) && event.info->si_code != SI_KERNEL && fault_address(event) == pc;
}

bool is_wild_access(const SignalEvent& event) {
  return is_memory_fault(event) && event.signal == SIGSEGV &&
         (event.info->si_code == SI_KERNEL || fault_address(event) >= kPageBytes);
}

void describe_signal(Writer& out, const SignalEvent& event) {
  out.print("SIG{} in ", sigabbrev_np(event.signal));
  describe_thread(out);
  out.write(": ");
  if (!is_stack_overflow(event)) return describe_reason(out, event);
  if (overflows_tsan(event)) return out.write("its calls are nested too deeply for TSan");
  out.write("it overflowed its stack");
  if (const size_t size_bytes = this_thread_stack().size_bytes; size_bytes > 0) {
    out.write(" of ");
    describe_size(out, size_bytes);
  }
}

void describe_thread(Writer& out, pid_t thread) {
  if (thread == 0) thread = gettid();
  out.print("thread {}", thread);
  std::array<char, 32> buffer;
  if (const std::string_view name = trim(read_thread_file(thread, "comm", buffer)); !name.empty()) {
    out.write(" ");
    out.write_quoted(name);
  }
}

void describe_size(Writer& out, uint64_t bytes) {
  constexpr uint64_t kKibibyte = 1024;
  const uint64_t kibibytes = (bytes + (kKibibyte / 2)) / kKibibyte;
  if (kibibytes < 2) return out.print("{} bytes", bytes);
  out.print("{} KiB", kibibytes);
}

const Error* describe_current_exception(Writer& out) {
  const std::type_info* type = abi::__cxa_current_exception_type();
  if (type == nullptr) return nullptr;
  const Error* error = nullptr;
  try {
    throw;  // Unlike std::rethrow_exception, this needs no memory.
  } catch (const std::exception& exception) {
    error = dynamic_cast<const Error*>(&exception);
    out.print(": {}", exception.what());
  } catch (...) {  // NOLINT(bugprone-empty-catch): the type is all that there is to say.
  }
  // Demangle last, because it allocates and the heap may be damaged. The name is not freed, for
  // the same reason.
  const char* name = abi::__cxa_demangle(type->name(), nullptr, nullptr, nullptr);
  out.print("\n  the exception is a {}", name != nullptr ? name : type->name());
  return error;  // NOLINT(clang-analyzer-unix.Malloc)
}

}  // namespace tensan::internal
