#include "tensan/diag/crash/signal_stack.h"

#include <pthread.h>
#include <sys/mman.h>

#include <csignal>

#include "tensan/base/sanitizers/tsan.h"
#include "tensan/base/sys.h"
#include "tensan/base/system/thread.h"

namespace tensan::internal {
namespace {

// Room for several nested handlers, a sanitizer's among them. Pages that go unused cost nothing.
constexpr size_t kSignalStackBytes = size_t{8}
                                     << 20;  // The program's own handlers may run here too.
constexpr size_t kGuardBytes = size_t{64} << 10;

// The mapping tends to land just below the thread's own stack. Without a wide gap at its top, a
// large frame that overflows that stack would find writable memory here, and go unnoticed.
constexpr size_t kMappingBytes = kGuardBytes + kSignalStackBytes + kStackGuardBytes;

constinit thread_local ThreadStack own_stack;
constinit thread_local stack_t earlier_signal_stack = {};

// Cleanup uses a pthread key because a key's destructor, unlike a thread_local's, does not run when
// the thread calls exit().
constinit pthread_key_t cleanup_key = {};
constinit bool has_cleanup_key = false;

// Restores the earlier signal stack first: ASan unmaps whichever one a thread has when it ends.
void remove_signal_stack(void* mapping) {
  stack_t current = {};
  sigaltstack(nullptr, &current);
  const bool in_use = current.ss_sp == static_cast<char*>(mapping) + kGuardBytes;
  if (in_use && sigaltstack(&earlier_signal_stack, nullptr) != 0) return;
  sys::munmap(mapping, kMappingBytes);
}

void add_signal_stack() {
  constinit static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(
      &once, [] { has_cleanup_key = pthread_key_create(&cleanup_key, remove_signal_stack) == 0; });
  void* mapping = sys::mmap(nullptr, kMappingBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return;
  const stack_t stack = {.ss_sp = static_cast<char*>(mapping) + kGuardBytes,
                         .ss_flags = 0,
                         .ss_size = kSignalStackBytes};
  if (has_cleanup_key && sys::mprotect(stack.ss_sp, stack.ss_size, PROT_READ | PROT_WRITE) == 0 &&
      pthread_setspecific(cleanup_key, mapping) == 0) {
    sigaltstack(&stack, &earlier_signal_stack);
  } else {
    sys::munmap(mapping, kMappingBytes);
  }
}

void note_bounds() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return;
  void* low = nullptr;
  pthread_attr_getstack(&attributes, &low, &own_stack.size_bytes);
  pthread_attr_getguardsize(&attributes, &own_stack.guard_bytes);
  own_stack.low = reinterpret_cast<uintptr_t>(low);
  pthread_attr_destroy(&attributes);
}

}  // namespace

void prepare_thread(const char* size_setting) noexcept {
  if (own_stack.size_setting != nullptr) return;
  const HiddenFromTsan hidden;
  note_thread_stack({.size_setting = size_setting});
  add_signal_stack();
}

void note_thread_stack(const ThreadStack& stack) noexcept {
  note_thread_locals();
  own_stack = stack;
  if (stack.size_bytes == 0) note_bounds();
}

ThreadStack this_thread_stack() noexcept { return has_thread_locals() ? own_stack : ThreadStack{}; }

}  // namespace tensan::internal
