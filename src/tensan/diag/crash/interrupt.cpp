#include "tensan/diag/crash/interrupt.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <charconv>
#include <string_view>

#include "tensan/base/arch/context.h"
#include "tensan/base/sanitizers/tsan.h"
#include "tensan/base/sys.h"
#include "tensan/base/system/blocked_call.h"
#include "tensan/base/system/clock.h"
#include "tensan/base/system/thread.h"
#include "tensan/base/text/text.h"
#include "tensan/base/text/writer.h"
#include "tensan/diag/crash/fatal_signals.h"
#include "tensan/diag/embedding.h"

namespace tensan::internal {
namespace {

constinit std::atomic<Interrupter::Function> the_function{nullptr};
constinit struct sigaction earlier_action = {};

// The target thread's ID, negated while that thread runs the function. 0 if there is no request.
constinit std::atomic<pid_t> request{0};

// The system call that the target was in. It is written before `request` is set.
constinit std::optional<BlockedCall> interrupted_call;

Descriptor open_thread_folder(pid_t process) {
  FixedText<32> path;
  process == 0 ? path.write("/proc/self/task") : path.print("/proc/{}/task", process);
  return Descriptor(sys::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

void handle_interrupt(int signal, siginfo_t* info, void* context) {
  const int saved_errno = errno;
  const HiddenFromTsan hidden;
  if (pid_t self = gettid(); request.compare_exchange_strong(self, -self)) {
    ucontext_t& interrupted = *static_cast<ucontext_t*>(context);
    the_function.load()(interrupted);
    resume_after_signal(interrupted, interrupted_call);
    request = 0;
  } else if (earlier_action.sa_handler != SIG_DFL && earlier_action.sa_handler != SIG_IGN) {
    (earlier_action.sa_flags & SA_SIGINFO) != 0 ? earlier_action.sa_sigaction(signal, info, context)
                                                : earlier_action.sa_handler(signal);
  }
  errno = saved_errno;
}

// Retries for a moment: a thread blocks signals either briefly (in the unwinder, or as it
// starts) or permanently.
bool will_answer(pid_t thread) {
  const Deadline moment(0.02);
  for (; !can_be_interrupted(thread); pause_briefly()) {
    if (moment.passed()) return can_be_interrupted(thread);
  }
  return true;
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): {fmt} throws only for formats that do not compile.
bool can_be_interrupted(pid_t thread, pid_t process) noexcept {
  constexpr std::string_view kField = "\nSigBlk:\t";
  std::array<char, 4096> buffer;
  const std::string_view status = read_thread_file(thread, "status", buffer, process);
  if (status.empty() || status.find("\nState:\tZ") != std::string_view::npos) return false;
  const size_t field = status.find(kField);
  if (field == std::string_view::npos) return true;
  uint64_t blocked = 0;
  std::from_chars(&status[field] + kField.size(), std::to_address(status.end()), blocked, 16);
  // A thread in sigwait shows the signal as unblocked, but would receive it as if it were meant
  // for the program.
  return (blocked & (uint64_t{1} << (SIGURG - 1))) == 0 &&
         BlockedCall::of(thread, process).value_or(BlockedCall()).number != SYS_rt_sigtimedwait;
}

void resume_after_signal(ucontext_t& context, const std::optional<BlockedCall>& call) noexcept {
  sigset_t pending;
  sigpending(&pending);
  for (int signal = 1; signal < NSIG; ++signal) {
    const bool is_ours = signal == SIGURG || signal == SIGQUIT;
    if (is_ours || sigismember(&pending, signal) != 1 ||
        sigismember(&context.uc_sigmask, signal) != 0) {
      continue;
    }
    struct sigaction action = {};
    __sigaction(signal, nullptr, &action);
    if (action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN) return;
  }
  if (embedding.note_interrupted_call != nullptr)
    embedding.note_interrupted_call(system_call_result(context));
  const bool is_known = call && call->was_interrupted_at(context);
  restart_system_call(context, is_known ? std::optional(call->number) : std::nullopt);
}

// NOLINTNEXTLINE(bugprone-exception-escape): {fmt} throws only for formats that do not compile.
ThreadLister::ThreadLister(pid_t process) noexcept : fd_(open_thread_folder(process)) {}

pid_t ThreadLister::next() noexcept {
  pid_t thread = 0;
  while (thread == 0) {
    if (offset_ == size_) {
      const long size = TENSAN_SYSCALL(getdents64, fd_.get(), entries_.data(), entries_.size());
      if (size <= 0) return 0;
      size_ = static_cast<size_t>(size);
      offset_ = 0;
    }
    const auto* entry = reinterpret_cast<const dirent64*>(&entries_[offset_]);
    const std::string_view name = &entries_[offset_ + offsetof(dirent64, d_name)];
    offset_ += entry->d_reclen;
    std::from_chars(std::to_address(name.begin()), std::to_address(name.end()), thread);
  }
  return thread;
}

Interrupter::Interrupter(Function function) noexcept {
  the_function = function;
  struct sigaction action = {};
  action.sa_sigaction = handle_interrupt;
  // Without SA_NODEFER, a thread that is descheduled as it enters the handler would seem to block
  // the signal, and run_on() would give up on it.
  sigfillset(&action.sa_mask);
  sigdelset(&action.sa_mask, SIGURG);
  for (const int fatal : kFatalSignals) sigdelset(&action.sa_mask, fatal);
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART | SA_NODEFER;
  struct sigaction current = {};
  sigaction(SIGURG, &action, &current);
  if (current.sa_sigaction != handle_interrupt) {
    earlier_action = current;
  } else {
    request = 0;  // This process was forked in the middle of a request.
  }
}

Interrupter::~Interrupter() { sigaction(SIGURG, &earlier_action, nullptr); }

bool Interrupter::run_on(pid_t thread, const Deadline& deadline) noexcept {
  if (request != 0 || !will_answer(thread)) return false;
  interrupted_call = BlockedCall::of(thread);
  request = thread;
  const bool sent = TENSAN_SYSCALL(tgkill, getpid(), thread, SIGURG) == 0;
  while (sent && request == thread && !deadline.passed() && will_answer(thread)) pause_briefly();
  pid_t state = thread;
  if (request.compare_exchange_strong(state, 0)) return false;
  while (request != 0 && !deadline.passed()) pause_briefly();
  return request == 0;
}

}  // namespace tensan::internal
