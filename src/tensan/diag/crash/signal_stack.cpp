#include "tensan/diag/crash/signal_stack.h"

#include <pthread.h>
#include <sys/mman.h>

#include <atomic>
#include <climits>
#include <csignal>
#include <optional>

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

// Restores the earlier signal stack first: ASan unmaps whichever one a thread has when it ends.
void remove_signal_stack(void* mapping) {
  stack_t current = {};
  sigaltstack(nullptr, &current);
  const bool in_use = current.ss_sp == static_cast<char*>(mapping) + kGuardBytes;
  if (in_use && sigaltstack(&earlier_signal_stack, nullptr) != 0) return;
  sys::munmap(mapping, kMappingBytes);
}

// Cleanup uses a pthread key because a key's destructor, unlike a thread_local's, does not run when
// the thread calls exit(). No thread waits for another to make it, which could hang a forked child.
std::optional<pthread_key_t> cleanup_key() {
  constexpr pthread_key_t kNone = PTHREAD_KEYS_MAX;
  constinit static std::atomic<pthread_key_t> shared{kNone};
  pthread_key_t known = shared;
  if (known != kNone) return known;
  pthread_key_t own = kNone;
  if (pthread_key_create(&own, remove_signal_stack) != 0) return std::nullopt;
  if (shared.compare_exchange_strong(known, own)) return own;
  pthread_key_delete(own);
  return known;
}

void add_signal_stack() {
  const std::optional<pthread_key_t> key = cleanup_key();
  if (!key) return;
  void* mapping = sys::mmap(nullptr, kMappingBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return;
  const stack_t stack = {.ss_sp = static_cast<char*>(mapping) + kGuardBytes,
                         .ss_flags = 0,
                         .ss_size = kSignalStackBytes};
  if (sys::mprotect(stack.ss_sp, stack.ss_size, PROT_READ | PROT_WRITE) == 0 &&
      pthread_setspecific(*key, mapping) == 0) {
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
