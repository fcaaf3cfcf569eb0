#include "tensan/diag/crash/thread_stacks.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <new>
#include <optional>

#include "tensan/base/arch/context.h"
#include "tensan/base/memory.h"
#include "tensan/base/sanitizers/tsan.h"
#include "tensan/base/system/clock.h"
#include "tensan/diag/crash/cause.h"
#include "tensan/diag/crash/interrupt.h"
#include "tensan/diag/crash_handler.h"
#include "tensan/diag/options_internal.h"
#include "tensan/diag/output/output.h"
#include "tensan/diag/symbols/addr2line.h"
#include "tensan/diag/task_context.h"
#include "tensan/diag/unwind/folded_stack.h"
#include "tensan/diag/unwind/script_stack.h"
#include "tensan/findings/stack_list.h"

namespace tensan::internal {
namespace {

constexpr size_t kMostStacks = 96;

// One thread's stacks and task, as captured by that thread.
struct Answer {
  void add_context() {
    script.capture();
    const std::optional<TaskContext> running = current_task();
    if (!running) return;
    task.write(", in task ");
    task.write_quoted(running->name);
  }

  FoldedStack stack;
  ScriptStack script;
  FixedText<300> task;
};

// Static, because a thread may answer after the asking thread has given up. Guarded by asking_lock.
constinit OwnerLock asking_lock;
constinit std::optional<Answer> answer;

void give_answer(const ucontext_t& context) {
  answer.emplace().add_context();
  // Do not unwind a thread that was interrupted inside libgcc. Once a JIT has registered frames,
  // libgcc's unwinder takes a lock, which this thread may already hold.
  const uintptr_t pc = instruction_pointer(context);
  if (const auto module = find_module(pc);
      module && std::strstr(module->path, "/libgcc_s") != nullptr) {
    return answer->stack.add(as_return_address(pc), 0);
  }
  answer->stack.walk_from_signal(context);
  if (answer->stack.frames().size() > 1) return;
  // The walk found nothing, as happens when TSan delivers a signal late but with its original
  // context. Walk from here instead.
  answer->stack = {};
  answer->stack.walk_from(__builtin_return_address(0));
}

// Collects every thread's stack, and groups identical ones.
class Census {
 public:
  // The calling thread's stack starts at `own_context` or `own_caller`. It is left out if
  // both are null.
  void take(void* own_caller, const ucontext_t* own_context = nullptr) {
    if (own_caller != nullptr || own_context != nullptr) {
      Answer own;
      own.add_context();
      own_context != nullptr ? own.stack.walk_from_signal(*own_context)
                             : own.stack.walk_from(own_caller);
      add(gettid(), own);
    }
    if (!asking_lock.claim(Deadline(report_timeout_seconds()))) return void(++missing_);
    ask_others();
    asking_lock.release();
    for (Group& group : groups()) {
      if (group.others > 0) group.label.print(", and {} more like it", group.others);
    }
  }

  std::span<const StackView> views() {
    views_.clear();
    for (const Group& group : groups()) {
      StackView view = group.stack.view(group.label.view());
      view.trim_runtime = embedding.launcher != nullptr;  // It lists many processes.
      views_.add(view, group.script.frames());
    }
    return views_.all();
  }

  int missing() const { return missing_; }

 private:
  struct Group {
    FixedText<400> label;
    FoldedStack stack;
    ScriptStack script;
    bool is_unique = false;
    int others = 0;
  };

  std::span<Group> groups() { return std::span(groups_).first(size_); }

  void ask_others() {
    const Deadline deadline(report_timeout_seconds());
    Interrupter interrupter(give_answer);
    ThreadLister threads;
    while (const pid_t thread = threads.next()) {
      if (thread == gettid()) continue;
      // Give each thread a quarter of the remaining time, so that one that cannot answer (stuck in
      // the kernel, say) leaves time for the others.
      const Deadline own_deadline(deadline.milliseconds_left() / 4e3);
      interrupter.run_on(thread, own_deadline) ? add(thread, *answer) : add_from_outside(thread);
    }
  }

  void add_from_outside(pid_t thread) {
    Answer found;
    const bool is_read = embedding.read_sleeping_thread != nullptr &&
                         embedding.read_sleeping_thread(thread, found.stack, found.script);
    is_read ? add(thread, found) : void(++missing_);
  }

  void add(pid_t thread, const Answer& given) {
    const bool is_unique = !given.task.view().empty();
    const auto place = [](const FrameView& frame) { return std::pair(frame.file, frame.line); };
    const auto alike = std::ranges::find_if(groups(), [&](const Group& group) {
      return !is_unique && !group.is_unique &&
             std::ranges::equal(group.stack.frames(), given.stack.frames()) &&
             std::ranges::equal(group.script.frames(), given.script.frames(), {}, place, place);
    });
    if (alike != groups().end()) {
      ++alike->others;
    } else if (size_ == groups_.size()) {
      ++missing_;
    } else {
      Group& group = groups_[size_++];
      describe_thread(group.label, thread);
      group.label.write(given.task.view());
      group.stack = given.stack;
      group.script.assign(given.script.frames());
      group.is_unique = is_unique;
    }
  }

  std::array<Group, kMostStacks> groups_;
  StackList<2 * kMostStacks> views_;
  size_t size_ = 0;
  int missing_ = 0;
};

struct Listing {
  Census census;
  Addr2lineSymbols symbols;
};

void print_listing(Listing& listing, void* caller, const ucontext_t* context = nullptr) {
  listing.census.take(caller, context);
  listing.symbols.load(listing.census.views(), report_settings().search_path);
  const ReportLock lock;
  const Log log;
  LogWriter out(&log);
  out.print("=={}==tensan: the stack of every thread\n", getpid());
  write_stacks(out, listing.census.views(), listing.symbols);
  if (const int missing = listing.census.missing(); missing > 0) {
    out.print("note: {} more could not be read\n", missing);
  }
  if (!listing.symbols.problem().empty()) out.print("note: {}\n", listing.symbols.problem());
}

void print_report(Listing& listing, FindingView finding, const ucontext_t& context) {
  listing.census.take(nullptr, &context);
  FixedText<64> note;
  if (const int missing = listing.census.missing(); missing > 0) {
    note.print("the stacks of {} more threads could not be read", missing);
  }
  finding.process = getpid();
  finding.stacks = listing.census.views();
  finding.note = note.view();
  listing.symbols.load(finding.stacks, report_settings().search_path);
  const ReportLock lock;
  tell_launcher(finding.kind);
  {
    const Log log;
    LogWriter out(&log);
    write_head(out, finding, log.colour());
    write_body(out, finding, listing.symbols, log.colour());
  }
  append_json(finding, listing.symbols);
}

template <class Use>
void with_listing(const Use& use) {
  const HiddenFromTsan hidden;
  void* const memory = map_zeros(sizeof(Listing));
  if (memory == nullptr) {
    return FileWriter(STDERR_FILENO).write("tensan: no memory to list the threads\n");
  }
  use(*new (memory) Listing);
  unmap(memory, sizeof(Listing));
}

}  // namespace

void list_threads(void* own_caller) noexcept {
  with_listing([&](Listing& listing) { print_listing(listing, own_caller); });
}

void list_threads(const ucontext_t& context) noexcept {
  with_listing([&](Listing& listing) { print_listing(listing, nullptr, &context); });
}

void print_with_all_stacks(const FindingView& finding, const ucontext_t& context) noexcept {
  with_listing([&](Listing& listing) { print_report(listing, finding, context); });
}

}  // namespace tensan::internal

[[gnu::noinline]] void tensan::print_thread_stacks() {
  internal::list_threads(__builtin_return_address(0));
}
