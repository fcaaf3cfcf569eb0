// The crash handler. It takes a dying process through a list of steps, none of which is trusted to
// return. If a step faults or times out, the handler is entered again, on top of that step's
// frames, and goes on with the next.
//
// Functions here that call a [[noreturn]] function have ASan turned off. Before such a call ASan
// would look up the thread's stack, allocating and opening files to do so.

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <new>
#include <optional>

#include "tensan/base/arch/context.h"
#include "tensan/base/build.h"
#include "tensan/base/sanitizers/tsan.h"
#include "tensan/base/sys.h"
#include "tensan/diag/crash/crash_report.h"
#include "tensan/diag/crash/last_words.h"
#include "tensan/diag/crash/signal_stack.h"
#include "tensan/diag/crash/step_timer.h"
#include "tensan/diag/crash_handler.h"
#include "tensan/diag/fail.h"
#include "tensan/diag/options_internal.h"
#include "tensan/diag/output/output.h"

// Null except in the test that makes each step go wrong.
extern "C" [[gnu::weak]] void tensan_before_crash_step(const char* activity);

namespace tensan::internal {
namespace {

void on_timeout(int signal, siginfo_t* info, void* context);

struct Crash {
  explicit Crash(const SignalEvent& first) : report(first), event(first) {}
  explicit Crash(void* caller) : report(caller) {}

  const StepTimer timer{on_timeout};
  std::optional<ReportLock> lock;
  CrashReport report;
  std::optional<SignalEvent> event;  // For std::terminate, the abort that follows it, if any.
  std::atomic<size_t> next_step{0};
};

// Guarded by the crash_lock().
alignas(Crash) constinit std::array<std::byte, sizeof(Crash)> crash_storage = {};
constinit std::atomic<Crash*> the_crash{nullptr};

constinit std::atomic<std::terminate_handler> earlier_terminate{nullptr};

void call_earlier_terminate(Crash& crash) {
  const ShownToTsan shown;
  if (const auto handler = earlier_terminate.load(); !crash.event && handler != nullptr) handler();
}

void pass_signal_on(Crash& crash) {
  // If TSan's shadow stack overflowed, TSan has overwritten its own memory, and its handler
  // may never return.
  if (!crash.event || is_tsan_out_of_frames(instruction_pointer(*crash.event->context))) return;
  const Launcher* const launcher = report_settings().launcher;
  if (launcher != nullptr) launcher->note_crash_reported();
  call_earlier_handler(*crash.event);
}

void report_earlier_faults(Crash& /*crash*/) {
  if (embedding.report_earlier_faults != nullptr) embedding.report_earlier_faults();
}

struct Step {
  const char* activity;
  void (*run)(Crash&);
  double timeouts = 1;  // How many times report_timeout_ms it may take.
};

template <void (CrashReport::*kStep)()>
void step(Crash& crash) {
  (crash.report.*kStep)();
}

constexpr std::array kSteps = {
    Step{"waiting for another report", [](Crash& crash) { crash.lock.emplace(); }},
    Step{"looking for an earlier fault", report_earlier_faults, 3},
    Step{"reading the cause", step<&CrashReport::read_cause>},
    Step{"writing the report", step<&CrashReport::print_cause>},
    Step{"unwinding the stack", step<&CrashReport::unwind>},
    Step{"writing the raw frames", step<&CrashReport::print_raw_frames>},
    Step{"reading the task", step<&CrashReport::read_task>},
    Step{"reading the Python stack", step<&CrashReport::read_script>},
    Step{"looking up names", step<&CrashReport::look_up_names>, 2},  // It has its own deadline.
    Step{"writing the stacks", step<&CrashReport::print_stacks>},
    Step{"writing JSON", step<&CrashReport::save_json>},
    Step{"listing the threads",
         [](Crash&) { options().all_threads ? print_thread_stacks() : void(); }, 3},
    Step{"writing the replay line", [](Crash&) { print_replay(); }},
    Step{"the earlier terminate handler", call_earlier_terminate},
    Step{"the earlier signal handler", pass_signal_on},
};
constexpr size_t kTerminateStep = kSteps.size() - 2;
constexpr size_t kSignalStep = kSteps.size() - 1;

// Blocks all other signals, which could end the process with another status or run
// the program's handlers.
void accept_only_faults_and_timeouts() {
  uint64_t blocked = UINT64_MAX;
  const auto allow = [&](int signal) { blocked &= ~(uint64_t{1} << (signal - 1)); };
  std::ranges::for_each(kFatalSignals, allow);
  allow(StepTimer::signal());
  allow(SIGALRM);
  TENSAN_SYSCALL(rt_sigprocmask, SIG_SETMASK, &blocked, nullptr, sizeof blocked);
}

void time_step(const Crash& crash, size_t step) {
  // A sanitizer's handler needs time to make its own report.
  constexpr double kTimeoutsForSanitizer = 6;
  const bool slow = step == kSignalStep && has_sanitizer();
  const double seconds =
      report_timeout_seconds() * (slow ? kTimeoutsForSanitizer : kSteps[step].timeouts);
  crash.timer.interrupt_after(seconds);
  // Set no kill timer for the last steps: the process may start to die in them, and SIGKILL would
  // cut its core dump short.
  crash.timer.kill_after(step < kTerminateStep ? 2 * seconds : 0);
}

[[noreturn, gnu::no_sanitize_address]] void run_remaining_steps(Crash& crash) {
  const int signal = crash.event ? crash.event->signal : SIGABRT;
  accept_only_faults_and_timeouts();
  for (size_t i = crash.next_step; i < kSteps.size(); ++i) {
    time_step(crash, i);
    if (i >= kTerminateStep) choose_final_signal(signal);
    crash.next_step = i + 1;
    if (tensan_before_crash_step != nullptr) tensan_before_crash_step(kSteps[i].activity);
    kSteps[i].run(crash);
  }
  die_by(signal);
}

[[noreturn, gnu::no_sanitize_address]] void abandon_step(Crash& crash, std::string_view outcome) {
  Writer& note = crash.report.note();
  note.print("{} {}\n", kSteps[std::max<size_t>(crash.next_step, 1) - 1].activity, outcome);
  run_remaining_steps(crash);
}

// Returns the crash that this thread is already reporting, or null if it is to start one.
Crash* claim_crash() {
  OwnerLock::Claim claim = crash_lock().try_claim();
  for (; claim == OwnerLock::Claim::kHeldByAnother; claim = crash_lock().try_claim()) sleep(1);
  // Forget any crash that was inherited from a forking parent.
  if (claim == OwnerLock::Claim::kTaken) {
    the_crash = nullptr;
    choose_final_signal(0);
  }
  return the_crash;
}

template <class Cause>
[[noreturn, gnu::no_sanitize_address]] void start_crash(const Cause& cause) {
  auto* crash = new (crash_storage.data()) Crash(cause);
  if (is_death_explained()) crash->next_step = kTerminateStep;
  the_crash = crash;
  run_remaining_steps(*crash);
}

[[gnu::no_sanitize_address]] void on_signal(const SignalEvent& event) {
  Crash* crash = claim_crash();
  if (crash == nullptr) start_crash(event);
  const bool ends_terminate = crash->next_step == kTerminateStep + 1 && event.signal == SIGABRT;
  if (!crash->event && ends_terminate) crash->event = event;
  FixedText<32> outcome;
  outcome.print("failed with SIG{}", sigabbrev_np(event.signal));
  abandon_step(*crash, outcome.view());
}

[[gnu::noinline, gnu::no_sanitize_address]] void on_terminate() {
  const HiddenFromTsan hidden;
  Crash* crash = claim_crash();
  if (crash == nullptr) start_crash(__builtin_return_address(0));
  abandon_step(*crash, "failed with an exception");
}

// The last steps have no kill timer, so their timeout must end the process without taking any
// sanitizer's lock. That is why this is uninstrumented.
TENSAN_UNINSTRUMENTED void on_timeout(int /*signal*/, siginfo_t* info, void* /*context*/) {
  if (info->si_code == SI_TIMER) die_if_signal_chosen();
  if (info->si_code != SI_TIMER || crash_lock().holder() != gettid()) return;
  abandon_step(*the_crash, "took longer than report_timeout_ms");
}

// Keeps exit() from cutting short another thread's crash report. It runs after every static
// destructor, one of which may be what makes that thread crash.
[[gnu::destructor(101)]] void before_exit() { give_way_to_crash(); }

void print_stacks_on(int signal) {
  struct sigaction action = {};
  action.sa_handler = [](int) {
    const int saved_errno = errno;
    print_thread_stacks();
    errno = saved_errno;
  };
  action.sa_flags = SA_RESTART | SA_ONSTACK;
  const bool reserved = signal == SIGURG || std::ranges::count(kFatalSignals, signal) > 0;
  if (reserved || sigaction(signal, &action, nullptr) != 0) {
    refuse_options(fmt::format("stacks_signal={} is not a signal that can be used", signal));
  }
}

}  // namespace

[[gnu::no_sanitize_address]] void report_crash(const SignalEvent& event) { on_signal(event); }

}  // namespace tensan::internal

namespace tensan {

void install_crash_handler() {
  using namespace internal;
  prepare_thread_for_crashes();
  // A later call must not displace a handler that the program has installed meanwhile.
  constinit static std::atomic<bool> installed{false};
  if (installed.exchange(true)) return;
  report_settings();  // Allocate now, so that the handler need not.
  report_crashes_with(on_signal);
  earlier_terminate = std::set_terminate(on_terminate);
  if (options().stacks_signal != 0) print_stacks_on(options().stacks_signal);
}

void prepare_thread_for_crashes() {
  internal::prepare_thread(gettid() == getpid() ? "the stack limit, with ulimit -s"
                                                : "the size that the thread is created with");
}

}  // namespace tensan
