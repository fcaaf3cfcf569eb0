#pragma once

#include <optional>

#include "tensan/diag/crash/fatal_signals.h"
#include "tensan/diag/output/output.h"
#include "tensan/diag/stack_trace.h"
#include "tensan/diag/symbols/addr2line.h"
#include "tensan/diag/task_context.h"
#include "tensan/diag/unwind/folded_stack.h"
#include "tensan/diag/unwind/script_stack.h"
#include "tensan/findings/kinds.h"
#include "tensan/findings/stack_list.h"

namespace tensan::internal {

// The report of one crash, made in steps. Call them in order. Any step may be abandoned halfway,
// and the later ones then use whatever it left. The object is too large to put on a stack.
class CrashReport {
 public:
  explicit CrashReport(const SignalEvent& event) noexcept;

  // For std::terminate. `caller` is the terminate handler's return address.
  explicit CrashReport(void* caller) noexcept;

  void read_cause();
  void print_cause();
  void unwind();
  void print_raw_frames();
  void read_task();
  void read_script();
  void look_up_names();
  void print_stacks();
  void save_json();

  Writer& note() { return note_; }

 private:
  void keep_task(const TaskContext& task);
  void explain_overflow();
  void list_stacks();
  FindingView view();
  const Log* log() const { return log_ ? &*log_ : nullptr; }

  const std::optional<SignalEvent> event_;
  void* const caller_ = nullptr;

  FindingKind kind_ = kCrash;
  FixedText<4096> message_;
  FixedText<2048> hint_;
  FixedText<512> note_;
  FoldedStack stack_;
  ScriptStack script_;
  StackTrace created_at_;  // Where an uncaught Error was created.

  // Copies, because the originals are on the heap.
  FixedText<256> task_name_;
  StackTrace pushed_at_;
  std::optional<TaskStack> task_;
  bool rethrown_ = false;  // Whether `task_` threw this exception, and a wait rethrew it.

  StackView related_;
  ScriptStack related_script_;
  StackList<6> stacks_;
  Addr2lineSymbols symbols_;
  std::optional<Log> log_;
};

}  // namespace tensan::internal
