// Support for interposing on functions of the C library, or of whatever else the program preloads.
#pragma once

#include <array>
#include <atomic>
#include <string_view>
#include "tensan/checker/core/call_site.h"

#define TENSAN_EXPORT extern "C" [[gnu::visibility("default")]]

// The definition that the program would have had without this library.
#define TENSAN_NEXT(function)              \
  reinterpret_cast<decltype(&(function))>( \
      ::tensan::checker::next_definition(::tensan::checker::place_in_next(#function)))

namespace tensan::checker {

// The C library's dlsym. This library interposes on dlsym too.
using Dlsym = void* (*)(void* handle, const char* name);
Dlsym real_dlsym();

// The functions that TENSAN_NEXT can name. All are looked up at the first use of any, because a
// later dlsym could deadlock, or clear an error that the program has yet to read.
// clang-format off
inline constexpr std::array kNextNames = {
    "_Fork", "__longjmp_chk", "__register_atfork", "__sysv_signal", "_exit", "_longjmp",
    "aligned_alloc", "calloc", "clearenv", "daemon", "dlclose", "execv", "execve", "execveat",
    "execvp", "execvpe", "fexecve", "fork", "forkpty", "free", "getenv", "getppid", "longjmp",
    "malloc", "malloc_usable_size", "memalign", "mtx_lock", "mtx_unlock", "popen",
    "posix_memalign", "posix_spawn", "posix_spawnp", "pthread_create", "pthread_mutex_clocklock",
    "pthread_mutex_lock", "pthread_mutex_timedlock", "pthread_mutex_trylock",
    "pthread_mutex_unlock", "pthread_rwlock_clockrdlock", "pthread_rwlock_clockwrlock",
    "pthread_rwlock_rdlock", "pthread_rwlock_timedrdlock", "pthread_rwlock_timedwrlock",
    "pthread_rwlock_tryrdlock", "pthread_rwlock_trywrlock", "pthread_rwlock_unlock",
    "pthread_rwlock_wrlock", "pthread_sigmask", "putenv", "realloc", "reallocarray", "recv",
    "recvfrom", "recvmsg", "secure_getenv", "send", "sendmsg", "sendto", "setenv", "sigaction",
    "sigaltstack", "siglongjmp", "signal", "sigprocmask", "sigtimedwait", "sigwait",
    "sigwaitinfo", "system", "thrd_create", "unsetenv", "valloc", "write", "writev"};
// clang-format on
inline constinit std::array<std::atomic<void*>, kNextNames.size()> next_definitions = {};

consteval size_t place_in_next(std::string_view name) {
  size_t place = 0;
  while (kNextNames.at(place) != name) ++place;
  return place;
}

void find_next_definitions();

inline void* next_definition(size_t place) {
  if (next_definitions[place].load(std::memory_order_relaxed) == nullptr) [[unlikely]]
    find_next_definitions();
  return next_definitions[place].load(std::memory_order_relaxed);
}

// Finds glibc's dlerror state, so that OwnWork can preserve it. Call it once, from a constructor: a
// sanitizer is not ready for it sooner.
void find_loader_error();

// A scope in which this thread works for the checker. What it does there is not checked, by us or
// by TSan, cannot be cancelled, and leaves errno and dlerror as they were.
class OwnWork {
 public:
  OwnWork() noexcept;
  OwnWork(const OwnWork&) = delete;
  OwnWork& operator=(const OwnWork&) = delete;
  ~OwnWork();

  static bool is_under_way() { return depth > 0; }

 private:
  static inline constinit thread_local int depth = 0;
  const int errno_;
  int cancel_state_ = 0;
  void* loader_error_ = nullptr;
};

// For an undefined symbol: ends the process with a message and status 127, as the
// loader would have.
[[noreturn]] void fail_lookup(const char* name);

}  // namespace tensan::checker
