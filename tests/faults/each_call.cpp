#include "tests/faults/each_call.h"

#include <fmt/format.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "tensan/diag/error.h"
#include "tests/support/child.h"

namespace tensan::test {
namespace {

using internal::sys::Fault;

struct Failure {
  const char* call;
  Fault fault;
};

constexpr Fault kShort = {.is_short = true};

// The calls that are not listed cannot fail when their arguments are valid.
constexpr Failure kFailures[] = {  // NOLINT(*-c-arrays): std::array's functions are instrumented.
    {"bind", {EADDRINUSE}},
    {"dup", {EMFILE}},
    {"execve", {ENOMEM}},
    {"execvpe", {ENOMEM}},
    {"faccessat", {EIO}},
    {"fchmod", {EPERM}},
    {"flock", {ENOLCK}},
    {"fork", {EAGAIN}},
    {"fsync", {EIO}},
    {"getrandom", {ENOSYS}},
    {"linkat", {ENOSPC}},
    {"madvise", {EINVAL}},
    {"memfd_create", {EMFILE}},
    {"mmap", {ENOMEM}},
    {"mprotect", {ENOMEM}},
    {"open", {EMFILE}},
    {"openat", {EMFILE}},
    {"pipe2", {EMFILE}},
    {"poll", {EINTR}},
    {"pread", {EIO}},
    {"pread", kShort},
    {"pthread_create", {EAGAIN}},
    {"pwrite", {ENOSPC}},
    {"read", {EIO}},
    {"read", {EINTR}},
    {"read", kShort},
    {"readlink", {ENOENT}},
    {"rename", {EIO}},
    {"socket", {EMFILE}},
    {"socketpair", {EMFILE}},
    {"stat", {EIO}},
    {"timer_create", {EAGAIN}},
    {"write", {ENOSPC}},
    {"write", {EINTR}},
    {"write", kShort}};

// In memory that the test shares with all of the scenario's processes.
struct Plan {
  int64_t failures_to_spare;  // Each call has as many as kFailures lists for it.
  const Failure* struck;
};
constinit Plan* plan = nullptr;

TENSAN_UNINSTRUMENTED bool is_same(const char* one, const char* other) {
  for (; *one == *other; ++one, ++other) {
    if (*one == '\0') return true;
  }
  return false;
}

// It is called after vfork and under a sanitizer's locks too.
TENSAN_UNINSTRUMENTED Fault inject(const char* call) {
  for (const Failure& failure : kFailures) {
    if (is_same(failure.call, call) &&
        __atomic_fetch_sub(&plan->failures_to_spare, 1, __ATOMIC_RELAXED) == 0) {
      plan->struck = &failure;
      return {.error = failure.fault.error, .is_short = failure.fault.is_short};
    }
  }
  return {.error = 0, .is_short = false};
}

}  // namespace

bool InjectedFault::is_transient() const { return fault.error == 0 || fault.error == EINTR; }

void fail_each_call(const std::string& options, const std::function<int()>& scenario,
                    const std::function<void(const InjectedFault&, const Outcome&)>& judge) {
  plan = static_cast<Plan*>(
      mmap(nullptr, sizeof(Plan), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  int64_t number = 0;
  do {
    *plan = {.failures_to_spare = number++, .struck = nullptr};
    const Outcome outcome = run_in_child([&] {
      setenv("TENSAN_OPTIONS", options.c_str(), 1);
      internal::sys::set_injector(inject);
      std::exit(scenario());
    });
    const InjectedFault injected = plan->struck != nullptr
                                       ? InjectedFault{plan->struck->call, plan->struck->fault}
                                       : InjectedFault{};
    SCOPED_TRACE(
        fmt::format("fault {}: {} {}", number, injected.call,
                    injected.fault.is_short ? "is short" : std::strerror(injected.fault.error)));
    judge(injected, outcome);
  } while (plan->struck != nullptr);
  EXPECT_GT(number, 1) << "the scenario made no call that can fail";
  munmap(plan, sizeof(Plan));
}

int status_of(const std::function<void()>& body) {
  try {
    body();
    return 0;
  } catch (const Error& error) {
    std::fprintf(stderr, "refused: %s\n", error.what());
    return kRefused;
  }
}

}  // namespace tensan::test
