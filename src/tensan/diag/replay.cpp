#include "tensan/diag/replay.h"

#include <fmt/core.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <string>

// Null unless a sanitizer, or libFuzzer, is linked.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" [[gnu::weak]] void __sanitizer_set_death_callback(void (*callback)());
extern "C" [[gnu::weak]] size_t LLVMFuzzerMutate(unsigned char* data, size_t size, size_t limit);
// NOLINTEND(readability-identifier-naming)

namespace tensan::internal {
namespace {

// Whoever exchanges a line out of here owns it.
constinit std::atomic<const std::string*> pending_line{nullptr};
constinit std::atomic<const std::string*> printed_line{nullptr};

void print_and_reraise(int signal) {
  print_replay();
  raise(signal);  // The handler was reset on entry.
}

void watch_for_failures() {
  on_exit([](int status, void*) { status != 0 ? print_replay() : void(); }, nullptr);

  for (const int signal : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV}) {
    struct sigaction action = {};
    if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
    action.sa_handler = print_and_reraise;
    action.sa_flags = static_cast<int>(SA_RESETHAND | SA_NODEFER | SA_ONSTACK);
    sigaction(signal, &action, nullptr);
  }

  // There is one such callback, and libFuzzer needs it to save the input.
  if (__sanitizer_set_death_callback != nullptr && LLVMFuzzerMutate == nullptr) {
    __sanitizer_set_death_callback(print_replay);
  }
}

}  // namespace

void offer_replay(std::string_view options) {
  constinit static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, watch_for_failures);
  delete pending_line.exchange(
      new std::string(fmt::format("tensan: to replay this run: TENSAN_OPTIONS={}\n", options)));
  delete printed_line.exchange(nullptr);
}

void print_replay() noexcept {
  const std::string* line = pending_line.exchange(nullptr);
  if (line == nullptr) return;
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line->data(), line->size());
  printed_line.store(line);  // A signal handler cannot free it.
}

}  // namespace tensan::internal
