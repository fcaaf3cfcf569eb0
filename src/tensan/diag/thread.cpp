#include "tensan/diag/thread.h"

#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "tensan/diag/build.h"
#include "tensan/diag/fork.h"

namespace tensan::internal {
namespace {

constinit std::atomic<bool> lost_by_tsan{false};

// TSan's own fork handler has run by now. It restarts its background thread in exactly those
// children that it follows. The folder has a link for each thread, and two more.
void ask_whether_tsan_follows() {
  struct stat tasks;
  lost_by_tsan.store(kTsan && stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink == 3,
                     std::memory_order_relaxed);
}

const ForkRegistration kForkRegistration(ForkStage::kThreads, {.child = ask_whether_tsan_follows});

constinit pthread_key_t thread_locals_key = {};
constinit bool has_key = false;

[[gnu::constructor(101)]] void make_key() {
  has_key = pthread_key_create(&thread_locals_key, nullptr) == 0;
}

}  // namespace

void note_thread_locals() noexcept {
  constinit thread_local bool noted = false;
  if (!noted && has_key) noted = pthread_setspecific(thread_locals_key, &noted) == 0;
}

bool has_thread_locals() noexcept {
  return !has_key || pthread_getspecific(thread_locals_key) != nullptr;
}

int start_thread(pthread_t& thread, size_t stack_bytes, void* (*main)(void*), void* argument) {
  pthread_attr_t attributes;
  int status = pthread_attr_init(&attributes);
  if (status != 0) return status;
  status = pthread_attr_setstacksize(&attributes, stack_bytes);
  if (status == 0) status = pthread_attr_setguardsize(&attributes, kStackGuardBytes);
  if (status == 0) status = pthread_create(&thread, &attributes, main, argument);
  pthread_attr_destroy(&attributes);
  return status;
}

void name_this_thread(const char* name) { pthread_setname_np(pthread_self(), name); }

int available_cpus() {
  cpu_set_t cpus;
  if (sched_getaffinity(0, sizeof cpus, &cpus) == 0) return CPU_COUNT(&cpus);
  return static_cast<int>(std::max(1L, sysconf(_SC_NPROCESSORS_ONLN)));
}

bool tsan_lost_this_child() { return lost_by_tsan.load(std::memory_order_relaxed); }

}  // namespace tensan::internal
