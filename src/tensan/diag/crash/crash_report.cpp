#include "tensan/diag/crash/crash_report.h"

#include <unistd.h>

#include "tensan/base/arch/context.h"
#include "tensan/base/system/thread.h"
#include "tensan/diag/crash/cause.h"
#include "tensan/diag/crash/signal_stack.h"
#include "tensan/diag/unwind/unwinder.h"
#include "tensan/findings/frame_range.h"

namespace tensan::internal {

CrashReport::CrashReport(const SignalEvent& event) noexcept : event_(event) {}

CrashReport::CrashReport(void* caller) noexcept : caller_(caller) {}

void CrashReport::read_cause() {
  if (event_) {
    if (is_stack_overflow(*event_)) kind_ = kStackOverflow;
    if (embedding.may_crash_be_intended != nullptr && embedding.may_crash_be_intended())
      kind_.severity = Severity::kWarning;
    describe_signal(message_, *event_);
  } else {
    message_.write("std::terminate was called in ");
    describe_thread(message_);
    if (const Error* error = describe_current_exception(message_)) {
      created_at_ = error->trace();
      if (!error->pushed_at().empty()) keep_task({error->task_name(), error->pushed_at().frames()});
    }
  }
  if (has_thread_locals() && message_being_traced != nullptr) {
    message_.print("\n  while taking the stack trace for this error: {}", message_being_traced);
  }
  if (embedding.describe_activity != nullptr) embedding.describe_activity(message_);
}

void CrashReport::print_cause() {
  tell_launcher(kind_);
  log_.emplace();
  LogWriter out(log());
  write_head(out, view(), log_->colour());
}

void CrashReport::unwind() {
  if (!event_) return stack_.walk_from(caller_);
  ucontext_t& context = *event_->context;
  if (!is_wild_jump(*event_)) return stack_.walk_from_signal(context);

  // An unwinder cannot step out of a frame that has no code. So record that frame here, and move
  // the signal context back to the call for the walk: the unwinder reads it from the signal frame.
  stack_.add(as_return_address(instruction_pointer(context)), 0);
  const mcontext_t original = context.uc_mcontext;
  if (undo_call(context)) stack_.walk_from_signal(context);
  context.uc_mcontext = original;
}

void CrashReport::print_raw_frames() {
  LogWriter out(log());
  write_raw_frames(out, stack_.frames());
}

void CrashReport::read_task() {
  std::optional<TaskContext> task = event_ ? std::nullopt : RethrownFromTask::current();
  rethrown_ = task.has_value();
  if (!task && !task_) task = current_task();
  if (task) keep_task(*task);
  if (embedding.find_related_stack != nullptr)
    embedding.find_related_stack(related_, related_script_);
}

void CrashReport::read_script() { script_.capture(); }

void CrashReport::keep_task(const TaskContext& task) {
  task_name_.clear();
  task_name_.write(task.name);
  pushed_at_ = StackTrace(task.pushed_at);
  task_.emplace(TaskContext{task_name_.view(), pushed_at_.frames()});
}

void CrashReport::look_up_names() {
  void* const largest = stack_.largest().address;
  list_stacks();
  stacks_.add({.addresses = {&largest, 1}});
  symbols_.load(stacks_.all(), report_settings().search_path);
}

void CrashReport::explain_overflow() {
  if (const FoldedStack::Usage usage = stack_.largest(); usage.bytes > 0) {
    hint_.write("the most was taken by ");
    // The last of the frames at an address is the function; the others are inlined in it.
    const StackView stack = {.addresses = {&usage.address, 1}};
    FrameView function;
    for (const FrameView& frame : FrameRange(stack, symbols_)) function = frame;
    write_place(hint_, function);
    hint_.write(": ");
    describe_size(hint_, usage.bytes);
    hint_.print(" in {} frame{}\n", usage.frames, usage.frames == 1 ? "" : "s");
  }
  const char* setting = this_thread_stack().size_setting;
  hint_.print("use less stack, or raise {}", setting != nullptr ? setting : "the stack's size");
}

void CrashReport::print_stacks() {
  if (kind_.name == kStackOverflow.name) {
    explain_overflow();
  } else if (event_ && embedding.wild_access_hint != nullptr && is_wild_access(*event_)) {
    hint_.write(embedding.wild_access_hint);
  }
  LogWriter out(log());
  write_body(out, view(), symbols_, log_ && log_->colour());
}

void CrashReport::save_json() {
  log_.reset();
  append_json(view(), symbols_);
}

void CrashReport::list_stacks() {
  const auto add_origin = [&] {
    task_ ? stacks_.add(task_->view()) : stacks_.add(related_, related_script_.frames());
  };
  // For an uncaught exception, list its origin first: that is more useful than where it
  // was last rethrown.
  const bool is_uncaught = rethrown_ || !created_at_.empty();
  stacks_.clear();
  stacks_.add({.addresses = created_at_.frames(), .skip_machinery = true});
  if (is_uncaught) add_origin();
  stacks_.add(stack_.view(is_uncaught ? "it was not caught here" : ""), script_.frames());
  if (!is_uncaught) add_origin();
}

FindingView CrashReport::view() {
  list_stacks();
  return {.kind = kind_,
          .message = message_.view(),
          .stacks = stacks_.all(),
          .task = task_ ? std::optional(task_name_.view()) : std::nullopt,
          .hint = hint_.view(),
          .note = note_.view(),
          .process = getpid()};
}

}  // namespace tensan::internal
