#include "tensan/checker/launcher/asking.h"

#include <fmt/format.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <string>
#include <vector>

#include "tensan/base/sys.h"
#include "tensan/base/system/clock.h"
#include "tensan/base/system/process_tree.h"
#include "tensan/base/text/text.h"
#include "tensan/checker/launcher/witness.h"
#include "tensan/diag/crash/interrupt.h"
#include "tensan/diag/options_internal.h"

namespace tensan::checker {
namespace {

constexpr std::string_view kWhySilent =
    "a process cannot if it is statically linked, blocks every signal, or was started without our "
    "environment";

bool ask_process(Board& board, internal::Descendant& process, Request::Kind kind) {
  if (!internal::has_signal(process.status["SigCgt"], kRequestSignal)) return false;
  internal::ThreadLister threads(process.id);
  while (const pid_t thread = threads.next()) {
    if (ask_thread(board, process.id, thread, {kind})) return true;
  }
  return false;
}

struct Poll {
  bool is_complete = false;
  std::string unasked;  // A line for each process.
};

// A process blocks signals for a moment while it handles a SIGQUIT, so it gets several chances.
Poll ask_everyone(Collector& collector, Request::Kind kind) {
  constexpr double kPatienceSeconds = 0.25;
  constexpr double kTimeoutsForAnswers = 3;
  Board& board = collector.board();
  uint32_t expected = board.answers;
  std::vector<internal::Descendant> left = internal::descendants(Witness::process());
  const bool has_any = !left.empty();
  for (const internal::Deadline deadline(kPatienceSeconds); !left.empty() && !deadline.passed();
       collector.relay(5)) {
    expected += static_cast<uint32_t>(std::erase_if(left, [&](internal::Descendant& process) {
      const bool is_asked = ask_process(board, process, kind);
      if (is_asked && kind == Request::Kind::kTimeout) internal::sys::kill(process.id, SIGCONT);
      return is_asked;
    }));
  }
  const internal::Deadline deadline(kTimeoutsForAnswers * internal::report_timeout_seconds());
  while (board.answers < expected && !deadline.passed()) collector.relay(10);

  Poll poll = {.is_complete = has_any && left.empty() && board.answers >= expected, .unasked = {}};
  for (internal::Descendant& process : left) {
    poll.unasked += fmt::format("\n  process {} {}, {}", process.id,
                                internal::quote(process.status["Name"]), process.status["State"]);
  }
  return poll;
}

}  // namespace

bool ask_thread(Board& board, pid_t process, pid_t thread, Request request) {
  if (!internal::can_be_interrupted(thread, process)) return false;
  request.call = internal::BlockedCall::of(thread, process);
  siginfo_t info = {};
  info.si_signo = kRequestSignal;
  info.si_code = SI_QUEUE;
  info.si_pid = getpid();
  info.si_value = board.requests.add(request);
  return TENSAN_SYSCALL(rt_tgsigqueueinfo, process, thread, kRequestSignal, &info) == 0;
}

void show_all_stacks(Collector& collector) {
  collector.forget_repeats();
  const Poll poll = ask_everyone(collector, Request::Kind::kStacks);
  collector.forget_repeats();
  if (poll.is_complete) return;
  internal::write_all(
      STDERR_FILENO,
      fmt::format("tensan: not every process gave its stacks; {}{}\n", kWhySilent, poll.unasked));
}

void end_hung_processes(Collector& collector) {
  const Poll poll = ask_everyone(collector, Request::Kind::kTimeout);
  internal::kill_descendants(
      internal::Deadline(internal::report_timeout_seconds()), [&] { collector.relay(5); },
      Witness::process());
  if (poll.is_complete) return;
  collector.report(internal::kHang,
                   fmt::format("the program was still running after the timeout of {:g} s, and not "
                               "all of it gave its stacks{}",
                               collector.board().timeout_s, poll.unasked),
                   kWhySilent);
}

}  // namespace tensan::checker
