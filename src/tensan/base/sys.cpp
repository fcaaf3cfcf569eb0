#include "tensan/base/sys.h"

#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/wait.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <type_traits>

namespace tensan::internal::sys {
namespace {

constinit Injector the_injector = nullptr;  // Not std::atomic, whose functions are instrumented.

TENSAN_UNINSTRUMENTED Fault fault_for(const char* call) {
  const Injector injector = __atomic_load_n(&the_injector, __ATOMIC_RELAXED);
  if (injector == nullptr) return {.error = 0, .is_short = false};
  return injector(call);
}

template <class Result>
Result failure(int error) {
  errno = error;
  if constexpr (std::is_pointer_v<Result>) {
    return MAP_FAILED;
  } else {
    return -1;
  }
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): the lists bring their own.
#define TENSAN_SYSTEM_CALL(result, name, parameters, arguments)                \
  result name parameters {                                                     \
    const Fault fault = fault_for(#name);                                      \
    return fault.error != 0 ? failure<result>(fault.error) : ::name arguments; \
  }
// NOLINTEND(bugprone-macro-parentheses)
#include "tensan/base/sys.def"
#undef TENSAN_SYSTEM_CALL

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*main)(void*),
                   void* argument) {
  const int error = fault_for("pthread_create").error;
  return error != 0 ? error : ::pthread_create(thread, attributes, main, argument);
}

TENSAN_UNINSTRUMENTED long direct_call(const char* name, long number, long first, long second,
                                       long third, long fourth, long fifth, long sixth) {
  if (const int error = fault_for(name).error; error != 0) return failure<long>(error);
  return syscall(number, first, second, third, fourth, fifth, sixth);
}

void set_injector(Injector injector) {
  __atomic_store_n(&the_injector, injector, __ATOMIC_RELAXED);
}

}  // namespace tensan::internal::sys
