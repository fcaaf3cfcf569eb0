#include "tensan/checker/interpose/runtime/session.h"

#include <unistd.h>

#include <algorithm>
#include <functional>

#include "tensan/checker/core/arena.h"
#include "tensan/checker/interpose/runtime/interpose.h"
#include "tensan/checker/interpose/runtime/python.h"
#include "tensan/diag/embedding.h"
#include "tensan/diag/options.h"
#include "tensan/diag/output/output.h"
#include "tensan/diag/unwind/unwinder.h"

namespace tensan::checker {
namespace {

constinit std::atomic<bool> started{false};
constinit std::atomic<pid_t> known_process{0};

}  // namespace

void start_session() {
  if (started.load(std::memory_order_relaxed) || started.exchange(true)) return;
  const OwnWork own_work;
  const Options& given = options();
  checks = {given.check_blas,    given.check_fork,  given.check_openmp, given.check_env,
            given.check_crashes, given.check_hangs, given.heap};
  known_process = getpid();
  internal::embedding.read_script_stack = read_python_stack;
  join_launcher();
  internal::report_settings();
}

bool has_session() { return started.load(std::memory_order_relaxed); }

void continue_session_in_child() {
  tally = {};
  known_process = getpid();
  announce_process();
}

void announce_process() {
  if (board() != nullptr && checks.hangs) board()->newcomers.add(getpid(), interpreter_lock());
}

bool is_known_process() { return known_process == getpid(); }

void TallyKeeper::take() {
  constinit thread_local Tally unread = {};
  const size_t place = board() != nullptr ? board()->tallies_taken++ : 0;
  const size_t last = std::tuple_size_v<decltype(Board::tallies)> - 1;
  is_shared_ = place >= last;
  tally_ = board() != nullptr ? &board()->tallies[std::min(place, last)] : &unread;
}

void note_unchecked_routine(std::string_view name) {
  if (board() == nullptr) return;
  auto& routines = board()->unchecked_routines;
  const uint64_t hash = std::hash<std::string_view>()(name) | 1;
  for (size_t probe = 0; probe < routines.size(); ++probe) {
    Board::Routine& routine = routines[((hash >> 1) + probe) % routines.size()];
    uint64_t held = 0;
    if (routine.hash.compare_exchange_strong(held, hash))
      name.copy(routine.name.data(), routine.name.size() - 1);
    if (held == 0 || held == hash) return;
  }
}

}  // namespace tensan::checker

// The checker's own version of a function that diag/ declares.
namespace tensan::internal {

// This gate is never closed: libgcc's unwinder takes no lock, and holding up a fork could
// hang the program.
ForkGate& unwinder_gate() {
  constinit static ForkGate gate(LockRank::kUnwinder);
  return gate;
}

}  // namespace tensan::internal
