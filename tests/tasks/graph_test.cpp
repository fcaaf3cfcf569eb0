#include "tensan/engine/tasks/graph.h"

#include "tensan/engine/tasks/stall_report.h"
#include "tests/tasks/records.h"

namespace tensan::test {
namespace {

using internal::Finding;
using internal::Graph;
using Tasks = std::vector<Task*>;

bool conflict(Task& one, Task& other) {
  return std::ranges::any_of(one.accesses(), [&](const Access& first) {
    return std::ranges::any_of(other.accesses(), [&](const Access& second) {
      return first.var == second.var && (first.writes || second.writes);
    });
  });
}

// The earlier tasks from which a chain of conflicts leads to `unfinished[index]`.
Tasks predecessors_of(const Tasks& unfinished, size_t index) {
  Tasks chain = {unfinished[index]};
  while (index > 0) {
    Task* earlier = unfinished[--index];
    const auto conflicts = [&](Task* later) { return conflict(*earlier, *later); };
    if (std::ranges::any_of(chain, conflicts)) chain.insert(chain.begin(), earlier);
  }
  chain.pop_back();
  return chain;
}

TEST(Graph, UnblocksATaskOnceNoEarlierOneConflictsWithIt) {
  for_each_seed(40, [](Random& random) {
    Records records;
    Graph graph;
    Tasks unfinished;
    Tasks ready;
    for (int step = 0; step < 40; ++step) {
      if (ready.empty() || (unfinished.size() < 9 && random.below(3) > 0)) {
        unfinished.push_back(&records.new_task(random));
        unfinished.back()->blockers = 1;  // A task that is reused may have anything in these.
        unfinished.back()->newer = unfinished.back()->next_ready = unfinished.back();
        graph.add(*unfinished.back());
      } else {
        Task* task = take_any(ready, random);
        graph.remove(*task);
        std::erase(unfinished, task);
        EXPECT_EQ(task->state, TaskState::kDone);
      }
      while (Task* task = graph.pop_unblocked()) {
        ASSERT_EQ(std::exchange(task->state, TaskState::kReady), TaskState::kBlocked);
        ready.push_back(task);
      }

      graph.check_invariants();
      ASSERT_EQ(graph.size(), unfinished.size());
      Task* task = graph.oldest();
      for (size_t i = 0; i < unfinished.size(); ++i, task = task->newer) {
        ASSERT_EQ(task, unfinished[i]);
        const Tasks expected = predecessors_of(unfinished, i);
        ASSERT_EQ(task->state == TaskState::kReady, expected.empty());
        ASSERT_EQ(Graph::predecessors(*task), expected);
      }
    }
  });
}

class StallReport : public testing::Test {
 protected:
  Task& add(const std::string& name, TaskState state, const std::vector<Use>& uses = {},
            TaskKind kind = TaskKind::kPlain) {
    Task& task = records_.new_task(uses);
    task.name = name;
    task.kind = kind;
    graph_.add(task);
    task.state = state;
    return task;
  }

  void SetUp() override {
    for (size_t i = 0; i < Records::kVars; ++i)
      records_.vars[i].spec.name = std::string(1, "wxyz"[i]);
  }

  Finding report(size_t threads_in_wait_all) const {
    return describe_stall(graph_, /*timeout_seconds=*/1.5, threads_in_wait_all);
  }

  static std::string labels_of(const Finding& finding) {
    std::string labels;
    for (const auto& stack : finding.stacks) labels += stack.label + "\n";
    return labels;
  }

 private:
  Records records_;
  Graph graph_;
};

TEST_F(StallReport, SaysWhatEachTaskWaitsForAndBehindWhich) {
  using enum TaskState;
  add("load", kAwaitingCompletion, {{0, true}});
  add("idle", kReady, {{1, false}});
  add("plot", kRunning, {{1, false}, {2, false}});
  add("scale", kBlocked, {{0, false}, {2, false}, {1, true}});
  add("", kBlocked, {{0, true}}, TaskKind::kWait);
  add("", kBlocked, {{0, true}}, TaskKind::kDelete);
  const Finding finding = report(/*threads_in_wait_all=*/2);
  EXPECT_EQ(finding.message,
            "no task has started or finished for 1.5 s\n"
            "  unfinished: task 'load' waits for its completion handle to be used\n"
            "  ready: task 'idle' waits for a free thread\n"
            "  running: task 'plot'\n"
            "  blocked: task 'scale' waits to read variable 'w', behind task 'load'; "
            "and to write variable 'x', behind task 'plot'\n"
            "  blocked: a call of wait waits for variable 'w', behind task 'scale'\n"
            "  blocked: a deletion waits for variable 'w', behind a call of wait\n"
            "  in wait_all: 2 threads");
  EXPECT_EQ(labels_of(finding), "task 'load' was pushed here\ntask 'plot' was pushed here\n");
}

TEST_F(StallReport, ListsTheOldestTasksAndAllThatRunOrWait) {
  std::string expected = "no task has started or finished for 1.5 s";
  for (int i = 0; i < 24; ++i) {
    add(std::to_string(i), TaskState::kRunning, {{0, false}});
    expected += "\n  running: task '" + std::to_string(i) + "'";
  }
  EXPECT_EQ(report(0).message, expected);

  add("omitted", TaskState::kAwaitingCompletion);
  add("late", TaskState::kRunning);
  add("", TaskState::kBlocked, {{0, true}}, TaskKind::kWait);
  const Finding finding = report(1);
  EXPECT_EQ(finding.message,
            expected +
                "\n  running: task 'late'"
                "\n  blocked: a call of wait waits for variable 'w', behind task '23'"
                "\n  and 1 more task"
                "\n  in wait_all: 1 thread");
  EXPECT_EQ(finding.stacks.size(), 4U);
}

}  // namespace
}  // namespace tensan::test
