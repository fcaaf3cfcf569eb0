#include "tensan/diag/finding.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdio>
#include <functional>

#include "tensan/diag/crash/fatal_signals.h"
#include "tensan/diag/crash/last_words.h"
#include "tensan/diag/crash/thread_stacks.h"
#include "tensan/diag/options.h"
#include "tensan/diag/report/output.h"
#include "tensan/diag/symbols/lookup.h"
#include "tensan/diag/tsan.h"

namespace tensan::internal {
namespace {

// A finding's stacks, with its task's in second place. The list is fixed so as to need no memory.
class StackList {
 public:
  StackList(const Finding& finding, const std::optional<TaskContext>& task)
      : task_(task.value_or(TaskContext{})) {
    for (const LabelledStack& stack : finding.stacks) {
      add({.label = stack.label,
           .addresses = stack.trace.frames(),
           .skip_machinery = true,
           .script = stack.script});
      if (size_ == 1) add(task_.view());
    }
    if (size_ == 0) add(task_.view());
  }

  std::span<const StackView> all() const { return {views_.data(), size_}; }

 private:
  void add(const StackView& stack) {
    if (size_ < views_.size()) views_[size_++] = stack;
  }

  const TaskStack task_;
  std::array<StackView, 16> views_;
  size_t size_ = 0;
};

// Differs between processes, so that a forked child reports for itself.
uint64_t fingerprint(const Report& report) {
  constexpr std::hash<std::string_view> kHash;
  uint64_t result = kHash(report.kind.name) ^ static_cast<uint64_t>(getpid());
  bool has_frames = false;
  for (const StackView& stack : report.stacks) {
    const auto bytes = std::as_bytes(stack.addresses);
    result =
        std::rotl(result, 1) ^ kHash({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
    has_frames = has_frames || !bytes.empty();
    for (const SourceFrame& frame : stack.script) {
      result = std::rotl(result, 1) ^ kHash(frame.file) ^ static_cast<uint64_t>(frame.line);
    }
  }
  for (const Field& field : report.fields) result = std::rotl(result, 1) ^ kHash(field.value);
  return has_frames ? result : result ^ kHash(report.message);
}

// The findings that have been dealt with. Guarded by the ReportLock.
class Seen {
 public:
  bool contains(uint64_t fingerprint) { return place_for(fingerprint) == fingerprint; }

  // May push out another, which is then dealt with again.
  void insert(uint64_t fingerprint) { place_for(fingerprint) = fingerprint; }

 private:
  uint64_t& place_for(uint64_t fingerprint) {
    constexpr size_t kProbes = 16;
    const auto near = std::span(slots_).subspan(fingerprint % (slots_.size() - kProbes), kProbes);
    return *std::find_if(near.begin(), near.end() - 1,
                         [&](uint64_t each) { return each == fingerprint || each == 0; });
  }

  std::array<uint64_t, 4096> slots_ = {};
};

constinit Seen printed;
constinit Seen suppressed;

void print(const Report& report) {
  tell_launcher(report.kind);
  const Log log;
  LogWriter out(&log);
  write_head(out, report, log.colour());
  out.flush();  // The fault may have damaged the heap, and names need it.
  with_symbols(report.stacks, [&](const Symbols& symbols) {
    write_body(out, report, symbols, log.colour());
    out.flush();
    append_json(report, symbols);
  });
}

// Returns whether the finding counts, as it does unless it is suppressed.
bool publish(const Finding& finding, const std::optional<TaskContext>& task) {
  const HiddenFromTsan hidden;
  const StackList stacks(finding, task);
  const Report report = {.kind = finding.kind,
                         .message = finding.message,
                         .stacks = stacks.all(),
                         .task = task ? std::optional(task->name) : std::nullopt,
                         .hint = finding.hint,
                         .fields = finding.fields};
  const uint64_t identity = fingerprint(report);
  if (printed.contains(identity)) return true;

  const Suppressions& suppressions = report_settings().suppressions;
  if (suppressions.concern(report.kind)) {
    // Tasks can share their stacks, and a suppression can name just one of them.
    const uint64_t with_task = identity ^ std::hash<std::string_view>()(report.task.value_or(""));
    bool covered = suppressed.contains(with_task);
    if (!covered) {
      with_symbols(report.stacks,
                   [&](const Symbols& symbols) { covered = suppressions.cover(report, symbols); });
    }
    if (covered) {
      suppressed.insert(with_task);
      return false;
    }
  }
  printed.insert(identity);
  print(report);
  if (finding.list_threads) list_threads(/*own_caller=*/nullptr);
  return true;
}

// The process in which an error was reported; a forked child does not inherit the verdict.
constinit std::atomic<pid_t> process_with_error{0};

constinit std::atomic<void (*)()> halt_hook{nullptr};

// Runs after the program's exit handlers and static destructors.
[[gnu::destructor]] void apply_exit_status() {
  if (process_with_error.load(std::memory_order_relaxed) != getpid() || launcher_sets_status())
    return;
  std::fflush(nullptr);
  give_way_to_crash();
  _exit(options().exitcode);
}

}  // namespace

void halt() noexcept {
  if (ftrylockfile(stdout) == 0) std::fflush(stdout);
  note_death_explained();
  if (const auto hook = halt_hook.load()) hook();
  _exit(options().exitcode);
}

void report(const Finding& finding) noexcept { report_unless_suppressed(finding); }

bool report_unless_suppressed(const Finding& finding) noexcept {
  const std::optional<TaskContext> task =
      finding.task ? TaskContext{finding.task->name, finding.task->pushed_at.frames()}
                   : current_task();
  // Held while halting too, which would cut another report short.
  std::optional<ReportLock> lock(std::in_place);
  if (!publish(finding, task)) return false;
  if (finding.kind.severity != Severity::kError) return true;
  print_replay();
  process_with_error.store(getpid(), std::memory_order_relaxed);
  if (!options().halt_on_error && !reports_are_diverted()) return true;
  if (is_another_thread_crashing()) lock.reset();
  give_way_to_crash();
  halt();
}

void print_finding(const Finding& finding) noexcept {
  const ReportLock lock;
  publish(finding, std::nullopt);
}

void call_before_halting(void (*hook)()) { halt_hook.store(hook); }

}  // namespace tensan::internal
