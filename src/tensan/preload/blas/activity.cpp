#include "tensan/preload/blas/activity.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "tensan/preload/fork/fork.h"
#include "tensan/preload/support/per_thread.h"
#include "tensan/preload/support/python.h"
#include "tensan/preload/support/session.h"
#include "tensan/preload/support/stacks.h"

namespace tensan::preload {
namespace {

using contracts::Call;

constinit thread_local const Call* current_call = nullptr;
constinit thread_local const contracts::Signature* current_signature = nullptr;
constinit thread_local Tally* tally = nullptr;

struct Activity {
  std::atomic<const contracts::Routine*> threaded_call;
  std::atomic<StackId> called_at;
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

void report_fork(const contracts::Routine& routine, std::string_view what,
                 internal::LabelledStack other) {
  report_here(
      {.kind = internal::kForkDuringBlas,
       .message = fmt::format(
           "{}\n  OpenBLAS stops its threads for a fork even while they are computing, and then "
           "one side waits for ever",
           what),
       .stacks = {std::move(other)},
       .hint = cure(),
       .fields = {{"routine", routine.name.view()}}});
}

[[gnu::noinline]] void enter_threaded_call(const Call& call, const Frame* frame) {
  Activity* const activity = checks.fork ? Activities::own() : nullptr;
  if (activity == nullptr) return;
  const contracts::Routine& routine = call.signature().routine();
  activity->called_at = keep_stack(frame);
  activity->threaded_call = &routine;
  if (const Origin* const fork = stopping_fork; fork != nullptr && !is_in_fork()) {
    const OwnWork own_work;
    report_fork(routine,
                fmt::format("a multithreaded {} starts while another thread is forking",
                            routine.name.view()),
                fork->labelled("the fork is here"));
  }
}

}  // namespace

void count_call() {
  if (tally == nullptr) [[unlikely]]
    tally = &take_tally();
  tally->calls.fetch_add(1, kRelaxed);
}

void count_unknown_extents(uint64_t arrays) { tally->unknown_extents.fetch_add(arrays, kRelaxed); }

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

const Call* enter_blas_call(const Call& call, const Frame* threaded_from) {
  if (threaded_from != nullptr) enter_threaded_call(call, threaded_from);
  current_signature = &call.signature();
  return std::exchange(current_call, &call);
}

void leave_blas_call(const Call* outer, bool was_threaded) {
  current_call = outer;
  current_signature = outer != nullptr ? &outer->signature() : nullptr;
  if (Activity* const activity = was_threaded && checks.fork ? Activities::own() : nullptr)
    activity->threaded_call = nullptr;
}

bool is_in_blas_call() { return current_call != nullptr; }

void describe_blas_call(internal::Writer& out) {
  // An error handler may have jumped out of the call, and the stack been used again since.
  if (current_call == nullptr || &current_call->signature() != current_signature) return;
  const contracts::Signature& signature = current_call->signature();
  std::array<char, 512> scalars;
  out.print("\n  in a call of {} with {}", signature.routine().name.view(),
            current_call->scalars(scalars));
  for (const size_t index : contracts::Each(signature.arrays())) {
    out.print(" {}={}", current_call->argument(index).name.view(), current_call->address(index));
  }
}

void before_blas_fork_handler() {
  if (!checks.fork || !has_other_threads()) return;
  stopping_fork = fork_under_way();
  Activities::for_each_other([](const ThreadRecord& thread, const Activity& activity) {
    const contracts::Routine* const routine = activity.threaded_call;
    if (routine == nullptr || !thread.is_live()) return;
    const OwnWork own_work;
    report_fork(*routine,
                fmt::format("the process forks while thread {} is inside a multithreaded {}",
                            thread.id.load(), routine->name.view()),
                {"that call was made here", program_frames(kept_frames(activity.called_at))});
  });
}

void after_blas_fork_handler() { stopping_fork = nullptr; }

}  // namespace tensan::preload
