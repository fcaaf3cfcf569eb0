#include "tensan/checker/interpose/fork/fork.h"

#include <pty.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "tensan/checker/interpose/fork/biographies.h"
#include "tensan/checker/interpose/fork/openmp.h"
#include "tensan/checker/interpose/runtime/loader.h"
#include "tensan/checker/interpose/runtime/per_thread.h"
#include "tensan/checker/interpose/runtime/session.h"

namespace tensan::checker {
namespace {

struct ForkState {
  // Reused for each fork. A child keeps this one, and makes another for its own forks.
  CapturedStack* origin;
};
using ForkStates = PerThread<ForkState, Part::kFork>;

struct Fork {
  const CapturedStack* origin;
  bool has_other_threads;
};
constinit thread_local const Fork* under_way = nullptr;

constinit std::array<pid_t, 8> survivors_ids = {};

const CapturedStack* record_origin(const CallSite& site) {
  ForkState* const state = ForkStates::own();
  if (state == nullptr) return nullptr;
  if (state->origin == nullptr) state->origin = &make_permanent<CapturedStack>();
  state->origin->capture(site);
  return state->origin;
}

void before_fork() {
  note_calls_before_fork();
  stop_module_walks();
}

void in_child() {
  resume_module_walks(/*in_child=*/true);
  continue_session_in_child();
  handlers_set_since_fork = 0;
  if (own_thread_record == nullptr) return lose_other_threads(nullptr);
  const CapturedStack* const origin = fork_under_way();
  const bool loses_threads = has_other_threads();
  if (loses_threads || !inheritance.has_lost_threads) inheritance = {origin, loses_threads};
  ForkStates::of(*own_thread_record).origin = nullptr;
  std::shift_right(survivors_ids.begin(), survivors_ids.end(), 1);
  survivors_ids[0] = own_thread_record->id;
  note_abandoned_pools(origin);
  note_stacks_after_fork();
  lose_other_threads(origin);
}

template <class Function>
auto around_fork(const CallSite& site, const Function& function) {
  start_session();
  follow_forks();
  const Fork fork = {record_origin(site), has_other_threads()};
  const Fork* const outer = std::exchange(under_way, &fork);
  const auto result = function();
  under_way = outer;
  return result;
}

}  // namespace

void follow_forks() {
  constinit static std::atomic<bool> follows{false};
  if (follows.load(std::memory_order_relaxed) || follows.exchange(true)) return;
  TENSAN_NEXT(__register_atfork)(
      before_fork, [] { resume_module_walks(/*in_child=*/false); }, in_child, nullptr);
}

bool is_in_fork() { return under_way != nullptr; }
bool is_in_fork_with_other_threads() {
  return under_way != nullptr && under_way->has_other_threads;
}
const CapturedStack* fork_under_way() { return under_way != nullptr ? under_way->origin : nullptr; }
bool was_survivors_id(pid_t thread) {
  return thread != 0 && std::ranges::count(survivors_ids, thread) > 0;
}

}  // namespace tensan::checker

using tensan::checker::around_fork;

TENSAN_EXPORT pid_t fork() noexcept { return around_fork(TENSAN_CALL_SITE(), TENSAN_NEXT(fork)); }

// _Fork runs no fork handlers, so we call ours directly.
TENSAN_EXPORT pid_t _Fork() noexcept {
  using namespace tensan::checker;
  return around_fork(TENSAN_CALL_SITE(), [] {
    before_fork();
    const pid_t child = TENSAN_NEXT(_Fork)();
    child == 0 ? in_child() : resume_module_walks(/*in_child=*/false);
    return child;
  });
}

TENSAN_EXPORT int daemon(int keeps_folder, int keeps_files) noexcept {
  return around_fork(TENSAN_CALL_SITE(),
                     [&] { return TENSAN_NEXT(daemon)(keeps_folder, keeps_files); });
}

TENSAN_EXPORT int forkpty(int* terminal, char* name, const termios* settings,
                          const winsize* size) noexcept {
  return around_fork(TENSAN_CALL_SITE(),
                     [&] { return TENSAN_NEXT(forkpty)(terminal, name, settings, size); });
}
