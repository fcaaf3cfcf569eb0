#include "tensan/engine/tasks/intake.h"

#include <algorithm>
#include <utility>

#include <atomic>
#include "tensan/base/text/text.h"
#include "tensan/diag/fail.h"

namespace tensan::internal {
namespace {

// More than a pusher that is being held back ever needs. Free tasks beyond this came from a burst,
// and are deleted.
constexpr size_t kMostFreeTasks = 16384;

uint32_t new_serial() {
  constinit static std::atomic<uint64_t> count{0};
  return static_cast<uint32_t>(count.fetch_add(1, std::memory_order_relaxed) % UINT32_MAX) + 1;
}

[[noreturn]] void refuse_var(TaskKind kind, const TaskSpec& spec, Var var) {
  fail("{} was given a variable that {}",
       kind == TaskKind::kPlain ? "task " + quote(spec.name) : spec.name,
       var == Var() ? "did not come from new_var" : "is deleted, or belongs to another engine");
}

}  // namespace

void Intake::FreeList::push(Task& task) noexcept {
  task.next_free = first;
  if (size++ == 0) last = &task;
  first = &task;
}

void Intake::FreeList::take_all(FreeList& other) noexcept {
  if (other.size == 0) return;
  other.last->next_free = first;
  if (size == 0) last = other.last;
  first = other.first;
  size += other.size;
  other = {};
}

void Intake::FreeList::delete_beyond(size_t keep) noexcept {
  for (; size > keep; --size) delete std::exchange(first, first->next_free);
}

Intake::~Intake() { free_.delete_beyond(0); }

Var Intake::new_var(VarSpec spec, std::shared_ptr<VarAudit> audit) {
  const MutexLock lock(mutex_);
  if (first_free_slot_ == UINT32_MAX) {
    VarState& state = states_.emplace_back();
    state.slot = static_cast<uint32_t>(slots_.size());
    slots_.push_back({.state = &state, .serial = 0, .next_free = UINT32_MAX, .last_listed = 0});
    first_free_slot_ = state.slot;
  }
  Var var;
  var.slot_ = first_free_slot_;
  var.serial_ = new_serial();
  Slot& slot = slots_[var.slot_];
  first_free_slot_ = slot.next_free;
  slot.serial = var.serial_;
  slot.state->spec = std::move(spec);
  slot.state->audit = std::move(audit);
  return var;
}

std::shared_ptr<VarAudit> Intake::audit_of(Var var) {
  const MutexLock lock(mutex_);
  return is_valid(var) ? slots_[var.slot_].state->audit : nullptr;
}

void Intake::release(VarState& var) noexcept {
  const MutexLock lock(mutex_);
  slots_[var.slot].next_free = std::exchange(first_free_slot_, var.slot);
}

void Intake::put_off_deletion(Var var, Function<>& on_delete) noexcept {
  const MutexLock lock(mutex_);
  if (!is_valid(var) || slots_[var.slot_].state->on_delete) return;
  VarState& state = *slots_[var.slot_].state;
  state.on_delete = on_delete ? std::move(on_delete) : [] {};
  state.next_put_off = std::exchange(put_off_.first, &state);
}

Intake::Deletions Intake::take_deletions() noexcept {
  const MutexLock lock(mutex_);
  return std::exchange(put_off_, {});
}

Var Intake::pop_deletion(Deletions& deletions, Function<>& on_delete) noexcept {
  const MutexLock lock(mutex_);
  VarState& state = *deletions.first;
  deletions.first = state.next_put_off;
  on_delete = std::move(state.on_delete);
  Var var;
  var.slot_ = state.slot;
  var.serial_ = slots_[state.slot].serial;
  return var;
}

Intake::Receipt Intake::add(TaskKind kind, const TaskSpec& spec, Function<>& body,
                            PushContext&& origin) {
  const MutexLock lock(mutex_);
  if (free_.size == 0) free_.push(*new Task);
  Task& task = *free_.first;
  task.kind = kind;
  task.sequence = ++sequence_;
  list_accesses(task, spec);
  task.name = spec.name;
  collected_.push_back(&task);

  // Nothing throws from here on.
  free_.first = task.next_free;
  if (--free_.size > 0) prefetch_pushed_fields(*free_.first);
  task.body = std::move(body);
  task.push_site = origin.site;
  if (origin.trace) task.push_trace.swap(origin.trace);
  if (origin.audit) task.audit = std::move(origin.audit);
  task.root = origin.parent != nullptr ? origin.parent->root : task.sequence;
  task.priority = spec.priority;
  if (kind == TaskKind::kDelete) slots_[spec.writes.span()[0].slot_].serial = 0;
  if (collected_.size() == 1) has_tasks_.store(true);
  return {&task, task.sequence};
}

// Lists each variable once; a write includes a read.
void Intake::list_accesses(Task& task, const TaskSpec& spec) {
  const std::span<const Var> reads = spec.reads.span();
  const std::span<const Var> writes = spec.writes.span();
  Access* accesses = task.few_accesses.data();
  if (reads.size() + writes.size() > task.few_accesses.size()) {
    task.many_accesses.resize(reads.size() + writes.size());
    accesses = task.many_accesses.data();
  }

  uint32_t count = 0;
  const auto list = [&](Var var, bool is_write) TENSAN_REQUIRES(mutex_) {
    if (!is_valid(var)) refuse_var(task.kind, spec, var);
    Slot& slot = slots_[var.slot_];
    if (std::exchange(slot.last_listed, task.sequence) == task.sequence) return;
    accesses[count++] = {.var = slot.state, .writes = is_write, .task = &task, .next = nullptr};
  };
  for (const Var var : writes) list(var, true);
  for (const Var var : reads) list(var, false);

  task.access_count = count;
  if (accesses != task.accesses().data()) std::copy_n(accesses, count, task.few_accesses.data());
}

void Intake::exchange(std::vector<Task*>& batch, FreeList& finished) noexcept {
  const MutexLock lock(mutex_);
  collected_.swap(batch);
  has_tasks_.store(false);
  free_.take_all(finished);
  free_.delete_beyond(kMostFreeTasks);
}

}  // namespace tensan::internal
