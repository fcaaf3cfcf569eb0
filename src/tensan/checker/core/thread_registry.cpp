#include "tensan/checker/core/thread_registry.h"

#include <new>

#include "tensan/base/assert.h"

namespace tensan::checker {

ThreadRecord* ThreadRegistry::reserve(Arena& arena) {
  for (ThreadRecord* record = first(); record != nullptr; record = record->next) {
    if (pid_t free = 0; record->id == 0 && record->id.compare_exchange_strong(free, -1)) {
      ++live_count_;
      return record;
    }
  }
  void* const memory = arena.allocate(sizeof(ThreadRecord));
  if (memory == nullptr) return nullptr;
  auto* const record = new (memory) ThreadRecord;
  record->id = -1;
  record->next = first_;
  while (!first_.compare_exchange_weak(record->next, record)) {
  }
  ++live_count_;
  return record;
}

void ThreadRegistry::release(ThreadRecord& record) {
  TENSAN_DCHECK(record.is_live());
  record.id = 0;
  --live_count_;
}

void ThreadRegistry::lose_all_but(const ThreadRecord* survivor, const CapturedStack* fork) {
  for (ThreadRecord* record = first(); record != nullptr; record = record->next) {
    if (record == survivor || !record->is_live()) continue;
    record->is_lost = true;
    record->lost_at = fork;
  }
  live_count_ = survivor != nullptr ? 1 : 0;
}

ThreadRecord* ThreadRegistry::find_live(pid_t id) const {
  for (ThreadRecord* record = first(); record != nullptr; record = record->next) {
    if (record->id == id && record->is_live()) return record;
  }
  return nullptr;
}

const ThreadRecord* ThreadRegistry::find_lost(pid_t id) const {
  const ThreadRecord* found = nullptr;
  for (const ThreadRecord* record = first(); record != nullptr && id != 0; record = record->next) {
    if (record->id != id) continue;
    if (!record->is_lost) return nullptr;
    found = record;
  }
  return found;
}

}  // namespace tensan::checker
