#include "tensan/engine/tasks/shuffled_queue.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace tensan::internal {

// Successive seeds of the kStarveOne policy pick successive tasks, so a sweep of seeds starves each
// task in turn.
ShuffledQueue::ShuffledQueue(uint64_t seed)
    : policy_(static_cast<Policy>(seed % kPolicyCount)),
      random_(seed),
      tasks_before_victim_(seed / kPolicyCount % 1024) {}

void ShuffledQueue::push(Task& task) {
  if (policy_ == kStarveOne && starved_ == nullptr) {
    if (tasks_before_victim_ == 0) {
      starved_ = &task;
      tasks_before_victim_ = random_.below(16);
      return;
    }
    --tasks_before_victim_;
  }
  tasks_.push_back(&task);
}

bool ShuffledQueue::runs_unprompted() { return policy_ == kInterleaved && random_.below(3) == 0; }

Task& ShuffledQueue::pop() {
  // No task is passed over for ever, or a program that polls for one would never end.
  constexpr int kPatience = 65536;
  const bool backlogged = tasks_.size() + (starved_ != nullptr ? 1 : 0) > 1;
  pops_while_backlogged_ = backlogged ? (pops_while_backlogged_ % kPatience) + 1 : 0;
  const bool overdue = pops_while_backlogged_ == kPatience;

  if (starved_ != nullptr && (tasks_.empty() || overdue)) return *std::exchange(starved_, nullptr);
  if (policy_ == kStarveOne || overdue) {
    Task& task = *tasks_.front();
    tasks_.pop_front();
    return task;
  }
  if (policy_ != kLatestFirst) std::swap(tasks_.back(), tasks_[random_.below(tasks_.size())]);
  Task& task = *tasks_.back();
  tasks_.pop_back();
  return task;
}

Task& ShuffledQueue::choose_among(std::span<Task* const> needed) {
  constexpr size_t kWindow = 1024;  // Keeps a long wait from taking quadratic time.
  std::vector<Task*> choices;
  for (Task* task : needed.first(std::min(needed.size(), kWindow))) {
    if (task->state == TaskState::kReady && task != starved_) choices.push_back(task);
  }
  if (choices.empty()) return *needed[0];
  if (policy_ == kStarveOne) return *choices.front();
  return policy_ == kLatestFirst ? *choices.back() : *choices[random_.below(choices.size())];
}

void ShuffledQueue::remove(Task& task) {
  if (starved_ == &task) {
    starved_ = nullptr;
  } else {
    tasks_.erase(std::ranges::find(tasks_, &task));
  }
}

}  // namespace tensan::internal
