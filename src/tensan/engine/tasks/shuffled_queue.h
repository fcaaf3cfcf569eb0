#pragma once

#include <cstdint>
#include <deque>

#include "tensan/base/random.h"
#include "tensan/engine/tasks/ready_queue.h"

namespace tensan::internal {

// The `shuffle` scheduler's choices, all of which follow from the seed. It ignores priorities.
class ShuffledQueue final : public ReadyQueue {
 public:
  explicit ShuffledQueue(uint64_t seed);

  void push(Task& task) override;
  bool empty() const override { return tasks_.empty() && starved_ == nullptr; }
  bool new_task_may_go_first() const override { return true; }
  bool runs_unprompted() override;
  Task& pop() override;
  Task& choose_among(std::span<Task* const> needed) override;
  void remove(Task& task) override;

 private:
  // The policy is the seed modulo kPolicyCount.
  enum Policy : uint8_t {
    kLatestFirst,
    kStarveOne,  // In order, but for one task that starts only when nothing else can.
    kRandom,
    kInterleaved,  // Random, and tasks also run between pushes.
    kPolicyCount,
  };

  const Policy policy_;
  Random random_;
  uint64_t tasks_before_victim_;
  std::deque<Task*> tasks_;
  Task* starved_ = nullptr;
  int pops_while_backlogged_ = 0;
};

}  // namespace tensan::internal
