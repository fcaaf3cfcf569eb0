#include "tensan/diag/report.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <functional>

#include "tensan/base/random.h"
#include "tensan/base/sanitizers/tsan.h"
#include "tensan/base/sys.h"
#include "tensan/diag/crash/fatal_signals.h"
#include "tensan/diag/crash/last_words.h"
#include "tensan/diag/crash/thread_stacks.h"
#include "tensan/diag/embedding.h"
#include "tensan/diag/options.h"
#include "tensan/diag/output/finding_memory.h"
#include "tensan/diag/output/output.h"
#include "tensan/diag/symbols/lookup.h"
#include "tensan/diag/task_context.h"
#include "tensan/diag/unwind/script_stack.h"
#include "tensan/findings/stack_list.h"

namespace tensan::internal {
namespace {

// The index for the task's stack: after the fault's own stack and its Python frames, if any.
size_t place_for_task_stack(const Finding& finding) {
  const bool has_script = finding.stacks.size() > 1 && finding.stacks[1].is_python;
  return std::min<size_t>(finding.stacks.size(), has_script ? 2 : 1);
}

// A view of a finding, with the task that it happened in. It needs no memory from the heap, which
// may be exhausted or damaged.
class FindingInTask {
 public:
  FindingInTask(const Finding& finding, const std::optional<TaskContext>& task)
      : task_stack_(task.value_or(TaskContext{})) {
    const std::span<const Stack> stacks = finding.stacks;
    const size_t place = place_for_task_stack(finding);
    for (const Stack& stack : stacks.first(place)) add(stack);
    stacks_.add(task_stack_.view());
    for (const Stack& stack : stacks.subspan(place)) add(stack);
    view_ = {.kind = finding.kind,
             .message = finding.message,
             .stacks = stacks_.all(),
             .task = task ? std::optional(task->name) : finding.task,
             .hint = finding.hint,
             .fields = finding.fields,
             .process = getpid()};
  }

  const FindingView& view() const { return view_; }

 private:
  void add(const Stack& stack) {
    const size_t first = frame_count_;
    for (const Frame& frame : stack.frames) {
      if (frame_count_ < frames_.size()) frames_[frame_count_++] = frame;
    }
    stacks_.add({.label = stack.label,
                 .frames = std::span(frames_).subspan(first, frame_count_ - first),
                 .is_python = stack.is_python,
                 .addresses = stack.addresses,
                 .skip_machinery = stack.skip_machinery});
  }

  const TaskStack task_stack_;
  std::array<FrameView, 3 * ScriptStack::kMaxFrames> frames_;
  size_t frame_count_ = 0;
  StackList<16> stacks_;
  FindingView view_;
};

// Both are guarded by the ReportLock.
constinit FindingMemory printed;
constinit FindingMemory suppressed;

void print(const FindingView& finding) {
  tell_launcher(finding.kind);
  std::optional<Log> log(std::in_place);
  LogWriter out(&*log);
  write_head(out, finding, log->colour());
  // Get the head out first: looking up names uses the heap, which the fault may have damaged.
  out.flush();
  with_symbols(finding.stacks, [&](const Symbols& symbols) {
    write_body(out, finding, symbols, log->colour());
    out.flush();
    log.reset();  // The launcher pairs the JSON with the text that came before it.
    append_json(finding, symbols);
  });
}

bool is_suppressed(const FindingView& finding) {
  const Suppressions& suppressions = report_settings().suppressions;
  if (!suppressions.has_rules_for(finding.kind)) return false;
  // The key includes the task's name: two tasks can have the same stacks while a suppression names
  // only one of them.
  const uint64_t identity =
      identity_of(finding) ^ std::hash<std::string_view>()(finding.task.value_or(""));
  if (suppressed.contains(identity)) return true;
  bool covered = false;
  with_symbols(finding.stacks,
               [&](const Symbols& symbols) { covered = suppressions.matches(finding, symbols); });
  if (covered) suppressed.insert(identity);
  return covered;
}

enum class Threads : bool { kLeaveOut, kList };

// Returns false if the finding is suppressed.
bool publish(const FindingView& finding, Threads threads) {
  const uint32_t step = embedding.current_step != nullptr ? embedding.current_step() : 0;
  const uint64_t identity = identity_of(finding) ^ (step != 0 ? scramble(step) : 0);
  if (printed.contains(identity)) return true;
  if (is_suppressed(finding)) return false;
  printed.insert(identity);
  print(finding);
  if (threads == Threads::kList) list_threads(/*own_caller=*/nullptr);
  return true;
}

bool publish(const Finding& finding, const std::optional<TaskContext>& task, Threads threads) {
  const HiddenFromTsan hidden;
  return publish(FindingInTask(finding, task).view(), threads);
}

// The process in which an error was reported; a forked child does not inherit the verdict.
constinit std::atomic<pid_t> process_with_error{0};

constinit std::atomic<void (*)()> halt_hook{nullptr};

// Runs after the program's exit handlers and static destructors.
[[gnu::destructor(102)]] void apply_exit_status() {
  if (process_with_error.load(std::memory_order_relaxed) != getpid() || launcher_sets_status())
    return;
  std::fflush(nullptr);
  give_way_to_crash();
  _exit(options().exitcode);
}

bool publish_and_act(const Finding& finding, Threads threads) {
  const std::optional<TaskContext> task = finding.task ? std::nullopt : current_task();
  // The lock stays held while halting, so that the exit cannot cut another thread's report short.
  std::optional<ReportLock> lock(std::in_place);
  if (!publish(finding, task, threads)) return false;
  if (finding.kind.severity != Severity::kError) return true;
  print_replay();
  process_with_error.store(getpid(), std::memory_order_relaxed);
  if (!halts_after(finding.kind) && !reports_are_diverted()) return true;
  if (is_another_thread_crashing()) lock.reset();
  give_way_to_crash();
  halt();
}

}  // namespace

Stack stack_at(std::string label, const StackTrace& trace) {
  return {.label = std::move(label),
          .addresses = {trace.frames().begin(), trace.frames().end()},
          .skip_machinery = true};
}

Finding in_task(Finding finding, const PushedTask& task) {
  const TaskStack pushed({task.name, task.pushed_at.frames()});
  finding.stacks.insert(
      finding.stacks.begin() + static_cast<ptrdiff_t>(place_for_task_stack(finding)),
      stack_at(std::string(pushed.view().label), task.pushed_at));
  finding.task = task.name;
  return finding;
}

bool halts_after(FindingKind error) noexcept {
  return options().halt_on_error &&
         (embedding.goes_on_after == nullptr || !embedding.goes_on_after(error));
}

void halt() noexcept {
  if (ftrylockfile(stdout) == 0) std::fflush(stdout);
  note_death_explained();
  if (const auto hook = halt_hook.load()) hook();
  // Not _exit, because TSan's wrapper for that waits for the locks of stdout and stderr.
  while (true) TENSAN_SYSCALL(exit_group, options().exitcode);
}

void report(const Finding& finding) noexcept { publish_and_act(finding, Threads::kLeaveOut); }

bool report_unless_suppressed(const Finding& finding) noexcept {
  return publish_and_act(finding, Threads::kLeaveOut);
}

bool report_and_continue(const FindingView& finding) noexcept {
  const ReportLock lock;
  const bool counts = publish(finding, Threads::kLeaveOut);
  if (counts && finding.kind.severity == Severity::kError)
    process_with_error.store(getpid(), std::memory_order_relaxed);
  return counts;
}

void report_with_thread_stacks(const Finding& finding) noexcept {
  publish_and_act(finding, Threads::kList);
}

void print_finding(const Finding& finding) noexcept {
  const ReportLock lock;
  publish(finding, std::nullopt, Threads::kLeaveOut);
}

void call_before_halting(void (*hook)()) { halt_hook.store(hook); }

}  // namespace tensan::internal
