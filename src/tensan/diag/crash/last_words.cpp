// TSan calls its death callback with its own locks held. Whatever runs then is uninstrumented, and
// uses the compiler's atomics, since std::atomic's functions are instrumented.

#include "tensan/diag/crash/last_words.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <memory>
#include <string>

#include "tensan/base/build.h"
#include "tensan/base/sys.h"
#include "tensan/diag/crash/fatal_signals.h"
#include "tensan/diag/output/output.h"
#include "tensan/diag/symbols/lookup.h"
#include "tensan/diag/task_context.h"

// Null unless a sanitizer, or TSan in particular, is linked.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" [[gnu::weak]] void __sanitizer_set_death_callback(void (*callback)());
extern "C" [[gnu::weak]] void __tsan_init();
// NOLINTEND(readability-identifier-naming)

namespace tensan::internal {
namespace {

struct Line {
  std::string owner;
  const char* text = owner.data();
  size_t size = owner.size();
};

// Whoever exchanges a line out of here owns it.
constinit Line* pending_line = nullptr;
constinit Line* printed_line = nullptr;

constinit long explained_process = 0;

void print_task() {
  const std::optional<TaskContext> task = current_task();
  if (!task) return;
  const TaskStack stack(*task);
  const StackView view = stack.view();
  const Log log;
  LogWriter out(&log);
  out.print("=={}==tensan: the report above comes from a task\n", getpid());
  with_symbols({&view, 1}, [&](const Symbols& symbols) { write_stacks(out, {&view, 1}, symbols); });
}

TENSAN_UNINSTRUMENTED void after_sanitizer_report() {
  die_if_signal_chosen();
  note_death_explained();
  if (__tsan_init == nullptr) print_task();  // TSan's stacks name their tasks themselves.
  print_replay();
}

// A sanitizer has only one death callback. Ours is set early, so that the program's or libFuzzer's
// can replace it.
[[gnu::constructor(101)]] void follow_sanitizer_reports() {
  if (has_sanitizer()) __sanitizer_set_death_callback(after_sanitizer_report);
}

void watch_for_failures() {
  on_exit([](int status, void*) { status != 0 ? print_replay() : void(); }, nullptr);
  call_before_dying(print_replay);
}

}  // namespace

bool has_sanitizer() noexcept { return __sanitizer_set_death_callback != nullptr; }

TENSAN_UNINSTRUMENTED void note_death_explained() noexcept {
  __atomic_store_n(&explained_process, TENSAN_SYSCALL(getpid), __ATOMIC_RELAXED);
}

bool is_death_explained() noexcept {
  return __atomic_load_n(&explained_process, __ATOMIC_RELAXED) == getpid();
}

void offer_replay(std::string_view command) {
  constinit static bool is_watching = false;
  if (!__atomic_exchange_n(&is_watching, true, __ATOMIC_RELAXED)) watch_for_failures();
  auto* line = new Line{"tensan: to replay this run: " + std::string(command) + "\n"};
  delete __atomic_exchange_n(&pending_line, line, __ATOMIC_ACQ_REL);
  delete __atomic_exchange_n(&printed_line, nullptr, __ATOMIC_ACQ_REL);
}

void withdraw_replay() noexcept {
  delete __atomic_exchange_n(&pending_line, nullptr, __ATOMIC_ACQ_REL);
}

KeepReplay::KeepReplay() : kept_(__atomic_exchange_n(&pending_line, nullptr, __ATOMIC_ACQ_REL)) {}

KeepReplay::~KeepReplay() {
  delete __atomic_exchange_n(&pending_line, static_cast<Line*>(kept_), __ATOMIC_ACQ_REL);
}

TENSAN_UNINSTRUMENTED void print_replay() noexcept {
  Line* line = __atomic_exchange_n(&pending_line, nullptr, __ATOMIC_ACQ_REL);
  if (line == nullptr) return;
  TENSAN_SYSCALL(write, STDERR_FILENO, line->text, line->size);
  // Freed later by offer_replay, since a signal handler cannot free memory.
  __atomic_store_n(&printed_line, line, __ATOMIC_RELEASE);
}

}  // namespace tensan::internal
