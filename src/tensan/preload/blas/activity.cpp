#include "tensan/preload/blas/activity.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <utility>

#include "tensan/preload/blas/routine.h"
#include "tensan/preload/fork/fork.h"
#include "tensan/preload/support/per_thread.h"
#include "tensan/preload/support/python.h"
#include "tensan/preload/support/session.h"
#include "tensan/preload/support/stacks.h"

namespace tensan::preload {
namespace {

using contracts::Call;

constinit thread_local BlasCall current_call;

struct Activity {
  std::atomic<const char*> threaded_call;  // The routine, or "" if that is unknown.
  std::atomic<StackId> called_at;
  std::atomic<void*> python_thread;
};
using Activities = PerThread<Activity, Part::kBlas>;

// The fork for which a pool is being stopped.
constinit std::atomic<const Origin*> stopping_fork{nullptr};

std::string cure() {
  if (is_in_python()) {
    return "start workers with multiprocessing's 'spawn' or 'forkserver' method, or fork before "
           "the "
           "threads compute, or set OPENBLAS_NUM_THREADS=1";
  }
  return "keep BLAS calls out of forks with a lock that a pthread_atfork handler takes, or use "
         "posix_spawn, or set OPENBLAS_NUM_THREADS=1";
}

void report_fork(std::string_view routine, const std::string& message,
                 internal::LabelledStack other) {
  internal::Finding finding = {.kind = internal::kForkDuringBlas,
                               .message = message +
                                          "\n  OpenBLAS stops its threads for a fork even while "
                                          "they are computing, and then one side waits for ever",
                               .stacks = {std::move(other)},
                               .hint = cure()};
  if (!routine.empty()) finding.fields = {{"routine", routine}};
  report_here(std::move(finding));
}

std::string name_call(std::string_view routine) {
  return fmt::format("a multithreaded {}", routine.empty() ? "BLAS call" : routine);
}

}  // namespace

// OpenBLAS's thresholds: about 10,000 elements, or for a product of matrices 2^18 multiplications.
// Of level 1 it shares out little besides ?axpy and, beyond a million elements, ?scal.
bool uses_threads(const Call& call, int64_t largest_extent) {
  constexpr int64_t kMatrixElements = 10000;
  constexpr int64_t kProductElements = 4096;
  if (largest_extent <= kProductElements) [[likely]]
    return false;
  const contracts::Contract& contract = call.signature().contract();
  const std::string_view name = call.signature().routine().name.view();
  if (!contract.validates) {
    return (name.ends_with("axpy") && largest_extent > kMatrixElements) ||
           (name.ends_with("scal") && largest_extent > (1 << 20));
  }
  if (!name.ends_with("gemm")) return largest_extent >= kMatrixElements;
  const auto size = [&](std::string_view dimension) {
    return static_cast<double>(call.value(call.index_of(dimension)));
  };
  return size("m") * size("n") * size("k") > (1 << 18);
}

BlasCall set_blas_call(const BlasCall& call) { return std::exchange(current_call, call); }

[[gnu::noinline]] bool begin_using_pool(const Frame* caller) {
  Activity* const activity = checks.fork ? Activities::own() : nullptr;
  if (activity == nullptr || activity->threaded_call != nullptr) return false;
  const char* const routine =
      is_in_blas_call() ? current_call.routine->signature().routine().name.letters.data() : "";
  activity->called_at = keep_stack(caller);
  activity->python_thread = python_thread();
  activity->threaded_call = routine;
  if (const Origin* const fork = stopping_fork; fork != nullptr && !is_in_fork()) {
    const OwnWork own_work;
    report_fork(routine, name_call(routine) + " starts while another thread is forking",
                fork->labelled("the fork is here"));
  }
  return true;
}

void end_using_pool() { Activities::own()->threaded_call = nullptr; }

bool is_in_blas_call() { return current_call.routine != nullptr; }

void describe_blas_call(internal::Writer& out) {
  // An error handler may have jumped out of the call, and the stack been used again since.
  if (!is_in_blas_call() || current_call.saved->frame.return_address != current_call.return_address)
    return;
  out.write("\n  in a call of ");
  current_call.routine->describe(*current_call.saved, out);
}

void before_blas_fork_handler() {
  if (!checks.fork || !has_other_threads()) return;
  stopping_fork = fork_under_way();
  Activities::for_each_other([](const ThreadRecord& thread, const Activity& activity) {
    const char* const routine = activity.threaded_call;
    if (routine == nullptr || !thread.is_live()) return;
    const OwnWork own_work;
    const auto script = std::make_unique<internal::ScriptStack>();
    if (holds_interpreter_lock()) read_python_stack_of(activity.python_thread, *script);
    report_fork(routine,
                fmt::format("the process forks while thread {} is inside {}", thread.id.load(),
                            name_call(routine)),
                {"that call was made here", program_frames(kept_frames(activity.called_at)),
                 script->frames()});
  });
}

void after_blas_fork_handler() { stopping_fork = nullptr; }

}  // namespace tensan::preload
