// The system calls that can fail. tensan makes them through this layer, so that a test can make any
// one of them fail. Each behaves as the C library's function of the same name does, errno included.
#pragma once

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>

#include "tensan/base/build.h"

// Makes a system call without the C library's wrapper, which a sanitizer or the checker may have
// replaced. Use it where their code must not run: before they have started, under their locks, or
// after vfork. It returns -1 and sets errno on failure.
#define TENSAN_SYSCALL(name, ...) \
  ::tensan::internal::sys::direct(#name, SYS_##name __VA_OPT__(, ) __VA_ARGS__)

// sigaction, under a name that the sanitizers do not intercept.
extern "C" int __sigaction(  // NOLINT(readability-identifier-naming)
    int signal, const struct sigaction* action, struct sigaction* old_action) noexcept;

namespace tensan::internal::sys {

#define TENSAN_SYSTEM_CALL(result, name, parameters, arguments) result name parameters;
#include "tensan/base/sys.def"
#undef TENSAN_SYSTEM_CALL

// Overloads for the three variadic calls, whose last parameter varies.
inline int open(const char* path, int flags) { return open(path, flags, 0); }
inline int fcntl(int fd, int command, struct flock* lock) {
  return fcntl(fd, command, reinterpret_cast<intptr_t>(lock));
}
inline int prctl(int option, char* name) {
  return prctl(option, reinterpret_cast<uintptr_t>(name));
}

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*main)(void*),
                   void* argument);

// For TENSAN_SYSCALL.
long direct_call(const char* name, long number, long first = 0, long second = 0, long third = 0,
                 long fourth = 0, long fifth = 0, long sixth = 0);
template <class... Args>
TENSAN_UNINSTRUMENTED long direct(const char* name, long number, Args... args) {
  return direct_call(name, number, long(args)...);
}

// The fault that a test injects into one call.
struct Fault {
  size_t shorten(size_t size) const { return is_short ? (size + 1) / 2 : size; }

  int error = 0;          // If not 0, the call is not made, and fails with this errno value.
  bool is_short = false;  // Whether a read or a write transfers only half of its bytes.
};

// From now on, every call on any thread asks `injector` first. Null turns that off.
using Injector = Fault (*)(const char* call);
void set_injector(Injector injector);

}  // namespace tensan::internal::sys
