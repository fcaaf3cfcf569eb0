#include "tensan/checker/interpose/blas/activity.h"

#include <fmt/format.h>
#include <unwind.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <utility>

#include "tensan/checker/interpose/blas/routine.h"
#include "tensan/checker/interpose/fork/fork.h"
#include "tensan/checker/interpose/runtime/per_thread.h"
#include "tensan/checker/interpose/runtime/python.h"
#include "tensan/checker/interpose/runtime/session.h"
#include "tensan/checker/interpose/runtime/stacks.h"

namespace tensan::checker {
namespace {

constinit thread_local BlasCall current_call;

struct Activity {
  std::atomic<const char*> threaded_call;  // The routine, or "" if that is unknown.
  std::atomic<bool> can_hang_fork;
  BlasCall call;
  std::atomic<StackId> called_at;
  std::atomic<void*> python_thread;
};
using Activities = PerThread<Activity, Part::kBlas>;

// The fork for which a pool is being stopped.
constinit std::atomic<const CapturedStack*> stopping_fork{nullptr};

template <class Visit>
void for_each_threaded_call(const Visit& visit) {
  Activities::for_each_other([&](const ThreadRecord& thread, const Activity& activity) {
    if (thread.is_live() && activity.threaded_call != nullptr) visit(thread, activity);
  });
}

std::string cure_for_blas() {
  if (is_in_python()) {
    return "start workers with multiprocessing's 'spawn' or 'forkserver' method, or fork before "
           "the "
           "threads compute, or set OPENBLAS_NUM_THREADS=1";
  }
  return "keep BLAS calls out of forks with a lock that a pthread_atfork handler takes, or use "
         "posix_spawn, or set OPENBLAS_NUM_THREADS=1";
}

void report_fork(std::string_view routine, const std::string& message, Stacks other) {
  internal::Finding finding = {.kind = internal::kForkDuringBlas,
                               .message = message +
                                          "\n  OpenBLAS stops its threads for a fork even while "
                                          "they are computing, and then one side waits for ever",
                               .stacks = std::move(other),
                               .hint = cure_for_blas()};
  if (!routine.empty()) finding.fields = {{"routine", routine}};
  report_here(std::move(finding));
}

std::string name_call(std::string_view routine) {
  return fmt::format("a multithreaded {}", routine.empty() ? "BLAS call" : routine);
}

}  // namespace

// OpenBLAS's own thresholds are lower. This one leaves a margin, and holds for any shape.
int64_t threading_threshold(std::string_view routine) {
  constexpr int64_t kElements = 40000;
  constexpr std::array kFamilies = {"gemm",  "gemv",  "symm",  "hemm",  "syrk", "herk",  "trmm",
                                    "trsm",  "getrf", "gesv",  "potrf", "posv", "getri", "geqrf",
                                    "gesdd", "gesvd", "syevd", "heevd", "geev", "gelsd"};
  return std::ranges::count(kFamilies, routine.substr(1)) > 0 ? kElements : contracts::kAll;
}

BlasCall set_blas_call(const BlasCall& call) { return std::exchange(current_call, call); }

[[gnu::noinline]] void begin_using_pool(const CallSite& caller, bool can_hang_fork) {
  Activity* const activity = is_using_pool ? nullptr : Activities::own();
  if (activity == nullptr) return;
  is_using_pool = true;
  activity->call = current_call;
  activity->can_hang_fork = can_hang_fork;
  const char* const routine =
      is_in_blas_call() ? current_call.routine->signature().routine().name.letters.data() : "";
  activity->called_at = keep_stack(is_in_blas_call() ? current_call.saved->site() : caller);
  activity->python_thread = python_thread();
  activity->threaded_call = routine;
  if (const CapturedStack* const fork = stopping_fork;
      fork != nullptr && can_hang_fork && !is_in_fork()) {
    const OwnWork own_work;
    report_fork(routine, name_call(routine) + " starts while another thread is forking",
                fork->labelled("the fork is here"));
  }
}

void end_using_pool() {
  if (std::exchange(is_using_pool, false)) Activities::own()->threaded_call = nullptr;
}

void abandon_blas_call() {
  end_using_pool();
  current_call = {};
}

BlasCall current_blas_call() { return current_call; }
bool is_in_blas_call() { return current_call.routine != nullptr; }

void describe_blas_call(internal::Writer& out) {
  if (is_in_blas_call()) {
    out.write("\n  in a call of ");
    current_call.routine->describe(*current_call.saved, out);
  }
  for_each_threaded_call([&](const ThreadRecord& thread, const Activity& activity) {
    if (is_in_blas_call() || activity.call.routine == nullptr) return;
    out.print("\n  while thread {} is in a multithreaded call of ", thread.id.load());
    activity.call.routine->describe(*activity.call.saved, out);
  });
}

// The calling thread is waiting for its pool, so its Python frames are safe to read.
void find_blas_caller(internal::StackView& stack, internal::ScriptStack& script) {
  for_each_threaded_call([&](const ThreadRecord& /*thread*/, const Activity& activity) {
    if (is_in_blas_call() || !stack.addresses.empty()) return;
    read_python_stack_of(activity.python_thread, script);
    stack = {.label = "that call was made here",
             .addresses = kept_stacks.frames(activity.called_at)};
  });
}

void before_blas_fork_handler() {
  if (!checks.fork || !has_other_threads()) return;
  stopping_fork = fork_under_way();
  for_each_threaded_call([](const ThreadRecord& thread, const Activity& activity) {
    const char* const routine = activity.threaded_call;
    if (routine == nullptr || !activity.can_hang_fork) return;
    const OwnWork own_work;
    const auto script = std::make_unique<internal::ScriptStack>();
    if (holds_interpreter_lock()) read_python_stack_of(activity.python_thread, *script);
    report_fork(routine,
                fmt::format("the process forks while thread {} is inside {}", thread.id.load(),
                            name_call(routine)),
                program_stacks("that call was made here", kept_stacks.frames(activity.called_at),
                               script->frames()));
  });
}

void after_blas_fork_handler() { stopping_fork = nullptr; }

}  // namespace tensan::checker

// The personality routine of tensan_forward, called when an exception leaves a BLAS call. It must
// not touch the unwind context, which belongs to another unwinder.
extern "C" _Unwind_Reason_Code tensan_leave_call(int /*version*/, _Unwind_Action actions) {
  if ((actions & _UA_CLEANUP_PHASE) != 0) tensan::checker::abandon_blas_call();
  return _URC_CONTINUE_UNWIND;
}
