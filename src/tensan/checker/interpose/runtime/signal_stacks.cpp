// A program's handler with SA_ONSTACK runs on our signal stack, where without us it would have
// had the thread's whole stack. But a large mapping for each thread would count against
// `ulimit -v`. So our stacks start small and grow on demand (MAP_GROWSDOWN), far from other
// mappings so that they have room.

#include "tensan/checker/interpose/runtime/signal_stacks.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csignal>

#include "tensan/base/sys.h"
#include "tensan/checker/interpose/runtime/interpose.h"
#include "tensan/checker/interpose/runtime/per_thread.h"

namespace tensan::checker {
namespace {

constexpr size_t kInitialStackBytes = size_t{32} << 10;
constexpr size_t kMostStackBytes = size_t{8} << 20;

// A stack is reused by the next thread that gets the same record.
using SignalStacks = PerThread<stack_t, Part::kSignalStack>;
constinit thread_local stack_t own_signal_stack = {};

stack_t map_signal_stack() {
  constexpr uintptr_t kSpacingBytes = 2 * kMostStackBytes;
  constinit static std::atomic<uintptr_t> count{0};
  // An eighth of the way down from the libraries, since an address may have as few as 39 bits.
  const uintptr_t top = reinterpret_cast<uintptr_t>(&count) / 8 * 7 / kSpacingBytes * kSpacingBytes;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  void* const wanted = reinterpret_cast<void*>(top - (count++ * kSpacingBytes));
  void* const start = internal::sys::mmap(wanted, kInitialStackBytes, PROT_READ | PROT_WRITE,
                                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_GROWSDOWN, -1, 0);
  if (start == MAP_FAILED) return {};
  const size_t size_bytes = start == wanted ? kMostStackBytes : kInitialStackBytes;
  return {.ss_sp = static_cast<char*>(start) + kInitialStackBytes - size_bytes,
          .ss_flags = 0,
          .ss_size = size_bytes};
}

}  // namespace

void add_signal_stack() {
  const OwnWork own_work;
  stack_t* const stack = SignalStacks::own();
  stack_t current = {};
  TENSAN_SYSCALL(sigaltstack, nullptr, &current);
  if (stack == nullptr) return;
  if (stack->ss_sp == nullptr) *stack = map_signal_stack();
  own_signal_stack = *stack;
  // Keep an existing signal stack: another library's constructor may have given the
  // main thread one.
  if (stack->ss_sp != nullptr && (current.ss_flags & SS_DISABLE) != 0)
    TENSAN_SYSCALL(sigaltstack, stack, nullptr);
}

}  // namespace tensan::checker

TENSAN_EXPORT int sigaltstack(const stack_t* wanted, stack_t* old) noexcept {
  using namespace tensan::checker;
  const stack_t& own = own_signal_stack;
  if (own.ss_sp == nullptr) return TENSAN_NEXT(sigaltstack)(wanted, old);
  const bool disables = wanted != nullptr && (wanted->ss_flags & SS_DISABLE) != 0;
  const int status = TENSAN_NEXT(sigaltstack)(disables ? &own : wanted, old);
  if (status == 0 && old != nullptr && old->ss_sp == own.ss_sp)
    *old = {.ss_sp = nullptr, .ss_flags = SS_DISABLE, .ss_size = 0};
  return status;
}
