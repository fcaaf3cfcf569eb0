#include "tensan/checker/interpose/fork/biographies.h"

#include "tensan/checker/interpose/runtime/session.h"

namespace tensan::checker {
namespace {

// Each thread adds some microseconds to a fork, so only the newest are looked at.
template <class Visit>
void for_newest_threads(const Visit& visit) {
  constexpr int kMostThreads = 32;
  if (!checks.hangs || !has_other_threads()) return;
  const OwnWork own_work;
  int count = 0;
  Biographies::for_each_other([&](const ThreadRecord& thread, Biography& biography) {
    if (thread.is_live() && thread.id > 0 && count++ < kMostThreads) visit(thread, biography);
  });
}

}  // namespace

void note_calls_before_fork() {
  for_newest_threads([](const ThreadRecord& thread, Biography& biography) {
    biography.call_at_fork = internal::BlockedCall::of(thread.id);
  });
}

void note_stacks_after_fork() {
  for_newest_threads([](const ThreadRecord& thread, Biography& biography) {
    biography.lost_at = keep_origin_of(thread, biography.call_at_fork);
  });
}

}  // namespace tensan::checker
