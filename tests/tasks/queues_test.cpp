#include <set>

#include "tensan/engine/tasks/ready_queue.h"
#include "tests/tasks/records.h"

namespace tensan::test {
namespace {

using internal::make_ready_queue;
using internal::ReadyQueue;
using Tasks = std::vector<Task*>;

// Tasks of the default priority start in the order that they became ready, and others in push
// order.
bool starts_before(const Task* one, const Task* other) {
  if (one->priority != other->priority) return one->priority > other->priority;
  return one->priority != 0 && one->sequence < other->sequence;
}

TEST(ReadyQueue, GivesTheHighestPriorityFirst) {
  for_each_seed(50, [](Random& random) {
    Records records;
    Tasks outside(12);
    for (Task*& task : outside) task = &records.new_task();
    Tasks inside;
    const auto queue = make_ready_queue({});
    for (int step = 0; step < 100; ++step) {
      if (inside.empty() || (!outside.empty() && random.below(2) == 0)) {
        Task& task = *inside.emplace_back(take_any(outside, random));
        const int priority = task.priority = static_cast<int>(random.below(5)) - 2;
        const uint64_t allocations = random.below(4);
        with_allocations(allocations, [&] { queue->push(task); });
        ASSERT_EQ(task.priority, allocations > 0 ? priority : 0);
      } else if (random.below(3) == 0) {
        queue->remove(*outside.emplace_back(take_any(inside, random)));
      } else {
        Task* const first = *std::ranges::min_element(inside, starts_before);
        ASSERT_EQ(&queue->pop(), first);
        std::erase(inside, outside.emplace_back(first));
      }
      ASSERT_EQ(queue->empty(), inside.empty());
      ASSERT_EQ(queue->new_task_may_go_first(),
                std::ranges::count(inside, 0, &Task::priority) == 0);
    }
  });
}

class ShuffledQueue : public testing::Test {
 protected:
  void start(int64_t seed, size_t tasks) {
    queue = make_ready_queue({.engine = EngineKind::kShuffle, .seed = seed});
    pushed.clear();
    while (pushed.size() < tasks) push();
  }

  void push() {
    pushed.push_back(&records_.new_task());
    pushed.back()->state = TaskState::kReady;
    queue->push(*pushed.back());
  }

  std::unique_ptr<ReadyQueue> queue;
  Tasks pushed;

 private:
  Records records_;
};

TEST_F(ShuffledQueue, GivesEachTaskOnceUnlessItWasRemoved) {
  for_each_seed(24, [&](Random& random) {
    start(static_cast<int64_t>(random.below(24)), 0);
    for (int step = 0; step < 60; ++step) {
      if (pushed.empty() || random.below(2) == 0) {
        push();
      } else if (random.below(2) == 0) {
        queue->remove(*take_any(pushed, random));
      } else {
        ASSERT_EQ(std::erase(pushed, &queue->pop()), 1U);
      }
      ASSERT_EQ(queue->empty(), pushed.empty());
    }
  });
}

TEST_F(ShuffledQueue, StarvesOneTaskAfterAnotherButNotEveryTask) {
  start(/*seed=*/1, 0);
  int starved = 0;
  for (int round = 0; round < 100; ++round) {
    push();
    push();
    starved += &queue->pop() == pushed.back() ? 1 : 0;
    queue->pop();
  }
  EXPECT_GT(starved, 3);
  EXPECT_LT(starved, 30);
}

// A program that polls for a task's effect pushes a new task each time.
TEST_F(ShuffledQueue, PassesOverATaskForLongButNotForEver) {
  for (const int64_t seed : {0, 1}) {
    start(seed, 2);
    for (Task* poll = pushed[1]; const int round : {1, 2}) {
      int polls = 0;
      Task* task = &queue->pop();
      for (; task == poll && polls < 100'000; ++polls, task = &queue->pop()) queue->push(*poll);
      EXPECT_GT(polls, 10'000) << "seed " << seed << ", round " << round;
      ASSERT_NE(task, poll) << "seed " << seed << ", round " << round;
      if (seed == 1) break;  // Which task it starves next is random.
      queue->remove(*poll);
      queue->push(*task);
      queue->push(*poll);
    }
  }
}

TEST_F(ShuffledQueue, ChoosesForANestedWaitByThePolicyOfItsSeed) {
  const auto choices = [&](int64_t seed, size_t tasks) {
    start(seed, tasks);
    if (tasks > 1) pushed.back()->state = TaskState::kBlocked;
    std::set<ptrdiff_t> indices;
    for (int i = 0; i < 50; ++i) {
      indices.insert(std::ranges::find(pushed, &queue->choose_among(pushed)) - pushed.begin());
    }
    return indices;
  };
  using Indices = std::set<ptrdiff_t>;
  EXPECT_EQ(choices(0, 4), Indices{2});
  EXPECT_EQ(choices(1, 4), Indices{1});
  EXPECT_EQ(choices(5, 4), Indices{0});
  EXPECT_EQ(choices(1, 1), Indices{0});
  EXPECT_EQ(choices(2, 4), (Indices{0, 1, 2}));
  EXPECT_EQ(choices(3, 4), (Indices{0, 1, 2}));
}

}  // namespace
}  // namespace tensan::test
