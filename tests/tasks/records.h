// Tasks and variables without an engine, for testing the classes in engine/tasks.
#pragma once

#include <algorithm>
#include <array>
#include <deque>
#include <vector>

#include "tensan/engine/tasks/task.h"
#include "tensan/tensor/probe.h"
#include "tests/support/seeds.h"

namespace tensan::test {

using internal::Access;
using internal::Task;
using internal::TaskKind;
using internal::TaskState;
using internal::VarState;

struct Use {
  size_t var;
  bool writes;
};

struct Records {
  static constexpr size_t kVars = 4;

  // At most three uses, each of a different variable.
  Task& new_task(const std::vector<Use>& uses = {}) {
    Task& task = tasks.emplace_back();
    task.sequence = tasks.size();
    for (const Use& use : uses) {
      task.few_accesses.at(task.access_count++) = {&vars.at(use.var), use.writes, &task, nullptr};
    }
    return task;
  }

  Task& new_task(Random& random) {
    std::vector<Use> uses(random.below(4));
    size_t var = random.below(kVars);
    for (Use& use : uses) use = {var++ % kVars, random.below(2) == 0};
    return new_task(uses);
  }

  std::array<VarState, kVars> vars;
  std::deque<Task> tasks;
};

template <class T>
T take_any(std::vector<T>& items, Random& random) {
  const auto place = items.begin() + static_cast<ptrdiff_t>(random.below(items.size()));
  T item = *place;
  items.erase(place);
  return item;
}

// Calls `function`, which gets that many allocations before all the rest fail.
template <class Function>
auto with_allocations(uint64_t count, const Function& function) {
  internal::Probe probe;
  probe.first_refused = static_cast<int64_t>(count) + 1;
  probe.last_refused = INT64_MAX;
  const internal::ProbeScope scope(&probe);
  return function();
}

}  // namespace tensan::test
