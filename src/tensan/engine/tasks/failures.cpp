#include "tensan/engine/tasks/failures.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "tensan/base/build.h"
#include "tensan/base/text/text.h"
#include "tensan/diag/error.h"
#include "tensan/diag/report.h"
#include "tensan/diag/task_context.h"

namespace tensan::internal {
namespace {

bool is_later(const std::shared_ptr<Failure>& one, const std::shared_ptr<Failure>& other) {
  return one->sequence > other->sequence;
}

// The placeholder for when there is no memory. It owns nothing, and must never be dereferenced.
std::shared_ptr<Failure> placeholder_failure() noexcept {
  alignas(Failure) static std::byte place;
  return {std::shared_ptr<void>(), reinterpret_cast<Failure*>(&place)};
}

}  // namespace

std::shared_ptr<Failure> make_failure(const Task& task, std::exception_ptr error) noexcept {
  try {
    return std::make_shared<Failure>(
        Failure{.error = std::move(error), .task = remember(task), .sequence = task.sequence});
  } catch (const std::bad_alloc&) {
    return placeholder_failure();
  }
}

std::shared_ptr<Failure> make_failure(const Task& task, std::string_view problem) noexcept {
  try {
    const Error error(fmt::format("task {} {}", quote(task.name), problem));
    return make_failure(task, std::make_exception_ptr(error));
  } catch (const std::bad_alloc&) {
    return placeholder_failure();
  }
}

void rethrow(const std::shared_ptr<Failure>& failure) {
  if constexpr (kTsan) {
    // libstdc++ counts an exception's owners where TSan cannot see, so freeing it on one thread
    // would seem to race with a handler that has read it on another. This reference outlasts the
    // handler, and TSan does see it dropped.
    thread_local std::shared_ptr<Failure> last_thrown;
    last_thrown = failure;
  }
  const RethrownFromTask origin({failure->task.name, failure->task.pushed_at.frames()});
  std::rethrow_exception(failure->error);
}

void report_lost(const Failure& failure) {
  Finding finding = {.kind = kLostError};
  std::string what = "an exception of unknown type";
  try {
    std::rethrow_exception(failure.error);
  } catch (const std::exception& error) {
    what = error.what();
    if (const auto* traced = dynamic_cast<const Error*>(&error)) {
      finding.stacks.push_back(stack_at("thrown here", traced->trace()));
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch): `what` already says so.
  }
  finding.message = fmt::format("task {} failed, and no wait threw its error: {}",
                                quote(failure.task.name), what);
  finding.hint = "wait for a variable that the task writes, or call wait_all";
  report(in_task(std::move(finding), failure.task));
}

FailureLog::FailureLog()
    : out_of_memory_(std::make_shared<Failure>(
          Failure{.error = std::make_exception_ptr(std::bad_alloc()), .task = {"(unknown)", {}}})) {
  all_.reserve(1);
  queue_.reserve(1);
}

uint64_t FailureLog::forgiven_before_era(const Failure& failure) const {
  return failure.thrown && era_ > failure.thrown_in_era ? era_ : failure.forgiven_before_era;
}

bool FailureLog::has_failed(const VarState& var) const {
  return var.failure &&
         (var.spec.keep_error || var.failed_in_era >= forgiven_before_era(*var.failure));
}

void FailureLog::mark_thrown(Failure& failure, uint64_t sequence) const {
  if (!std::exchange(failure.thrown, true)) failure.thrown_in_era = era_;
  failure.thrown_at = std::max(failure.thrown_at, sequence);
}

void FailureLog::mark_unthrown(const std::shared_ptr<Failure>& failure) noexcept {
  failure->forgiven_before_era = forgiven_before_era(*failure);
  failure->thrown = false;
  if (std::exchange(failure->is_queued, true)) return;
  queue_.push_back(failure);
  std::ranges::push_heap(queue_, is_later);
}

void FailureLog::drop_thrown_from_queue() noexcept {
  for (const auto& failure : queue_) failure->is_queued = !failure->thrown;
  std::erase_if(queue_, [](const auto& failure) { return failure->thrown; });
  std::ranges::make_heap(queue_, is_later);
}

std::shared_ptr<Failure> FailureLog::add(const Task& task,
                                         std::shared_ptr<Failure> failure) noexcept {
  try {
    for (Failures* list : {&all_, &queue_}) {
      if (list->capacity() < all_.size() + 2) list->reserve(2 * (all_.size() + 1));
    }
    if (failure != placeholder_failure()) {
      mark_unthrown(failure);
      return all_.emplace_back(std::move(failure));
    }
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): as for the placeholder.
  }
  if (std::ranges::count(all_, out_of_memory_) == 0) all_.push_back(out_of_memory_);
  out_of_memory_->sequence = task.sequence;
  out_of_memory_->inherited = false;
  // The heap may already hold `out_of_memory_`, whose sequence has just changed.
  std::ranges::make_heap(queue_, is_later);
  mark_unthrown(out_of_memory_);
  return out_of_memory_;
}

std::shared_ptr<Failure> FailureLog::inherited_by(Task& task) const {
  std::shared_ptr<Failure> earliest;
  for (const Access& access : task.accesses()) {
    const VarState& var = *access.var;
    if (has_failed(var) && (!earliest || var.failure->sequence < earliest->sequence)) {
      earliest = var.failure;
    }
  }
  return earliest;
}

void FailureLog::spread(Task& task) {
  if (task.sequence > task.failure->thrown_at) mark_unthrown(task.failure);
  for (const Access& access : task.accesses()) {
    if (!access.writes) continue;
    access.var->failure = task.failure;
    access.var->failed_in_era = era_;
  }
}

std::shared_ptr<Failure> FailureLog::take_for_wait(Task& marker) const {
  VarState& var = *marker.accesses()[0].var;
  if (!has_failed(var)) return nullptr;
  mark_thrown(*var.failure, marker.sequence);
  return var.spec.keep_error ? var.failure : std::exchange(var.failure, nullptr);
}

std::shared_ptr<Failure> FailureLog::take_for_wait_all(uint64_t last_sequence) {
  std::shared_ptr<Failure> earliest;
  while (!earliest && !queue_.empty()) {
    std::ranges::pop_heap(queue_, is_later);
    queue_.back()->is_queued = false;
    if (!queue_.back()->thrown) earliest = queue_.back();
    queue_.pop_back();
  }
  if (earliest) mark_thrown(*earliest, last_sequence);
  ++era_;
  return earliest;
}

Failures FailureLog::take_unthrown() {
  Failures unthrown;
  for (const auto& failure : all_) {
    if (!failure->thrown && !failure->inherited) unthrown.push_back(failure);
    mark_thrown(*failure);
  }
  return unthrown;
}

void FailureLog::disown() {
  for (const auto& failure : all_) failure->inherited = true;
}

Failures FailureLog::release_unused() noexcept {
  constexpr size_t kFailuresSearchedPerCall = 16;
  if (++calls_since_search_ * kFailuresSearchedPerCall < all_.size()) return {};
  calls_since_search_ = 0;
  drop_thrown_from_queue();
  const auto unused = std::ranges::partition(
      all_, [](const auto& failure) { return !failure->thrown || failure.use_count() > 1; });
  Failures released;
  try {
    released.assign(std::make_move_iterator(unused.begin()), std::make_move_iterator(unused.end()));
  } catch (const std::bad_alloc&) {
    return released;  // A later call will release them.
  }
  all_.erase(unused.begin(), unused.end());
  return released;
}

}  // namespace tensan::internal
