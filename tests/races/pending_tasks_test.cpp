#include "tensan/engine/audit/pending_tasks.h"

#include <algorithm>
#include <map>

#include "tests/races/records.h"
#include "tests/support/seeds.h"

namespace tensan::internal {
namespace {

// Gives random events to PendingTasks, and to a model that keeps the whole history.
class PendingModel {
 public:
  explicit PendingModel(Random& random) : random_(random) {}

  void step() {
    VarState* const var = vars_[random_.below(vars_.size())];
    Task* const earlier = history_.empty() ? nullptr : history_[random_.below(history_.size())];
    const uint64_t choice = earlier != nullptr ? random_.below(16) : 15;
    if (choice == 0) {
      pending_.settle_roots_up_to(earlier->root);
      for (const Task* task : history_) {
        if (task->root <= earlier->root) settle(task);
      }
    } else if (choice == 1) {
      pending_.settle(earlier->sequence);
      settle(earlier);
    } else if (choice == 2) {
      const Task& marker = add(records_.marker(var));
      pending_.settle(marker.sequence);
      settle(&marker);
    } else if (choice <= 4) {
      const Task& marker = add(records_.marker(var));
      pending_.add_nested_wait(*earlier, marker);
      unsettled_.contains(earlier) ? unsettled_[earlier].push_back(&marker) : settle(&marker);
    } else if (choice == 5) {
      pending_.add(records_.deletion(var));
    } else {
      push(var, choice <= 7 ? earlier : nullptr);
    }
    for (VarState* each : vars_) check(each);
  }

 private:
  void push(VarState* read, const Task* parent) {
    VarState* const written = vars_[random_.below(vars_.size())];
    Records::Vars writes;
    if (written != read && random_.below(2) == 0) writes = {written};
    const Task& task = add(records_.task(std::to_string(history_.size()), {read}, writes, parent));
    if (unsettled_.contains(parent)) unsettled_[&task].push_back(parent);
  }

  Task& add(Task& task) {
    pending_.add(task);
    std::vector<const Task*>& predecessors = unsettled_[&task];
    for (const Access& access : task.accesses()) {
      for (const Task* user : conflicts(access.var, access.writes)) predecessors.push_back(user);
    }
    if (task.kind == TaskKind::kPlain) history_.push_back(&task);
    return task;
  }

  void settle(const Task* task) {
    if (const auto node = unsettled_.extract(task)) {
      for (const Task* predecessor : node.mapped()) settle(predecessor);
    }
  }

  // The unsettled tasks that an access would have to follow, oldest first.
  std::vector<const Task*> conflicts(const VarState* var, bool writes) {
    std::vector<const Task*> found;
    for (Task* task : history_) {
      for (const Access& access : task->accesses()) {
        if (access.var == var && (writes || access.writes) && unsettled_.contains(task))
          found.push_back(task);
      }
    }
    return found;
  }

  void check(const VarState* var) {
    const std::vector<const Task*> writers = conflicts(var, false);
    const std::vector<const Task*> users = conflicts(var, true);
    const PendingTask* blamed = pending_.conflict(*var->audit, Permission::kWrite);
    Permission allowed = Permission::kWrite;
    if (!users.empty()) {
      const Task& latest = writers.empty() ? *users.back() : *writers.back();
      ASSERT_NE(blamed, nullptr);
      ASSERT_EQ(blamed->name, latest.name);
      ASSERT_EQ(blamed->audit, latest.audit);
      allowed = writers.empty() ? Permission::kRead : Permission::kNone;
    }
    ASSERT_EQ(pending_.host_permission(*var->audit), allowed);
  }

  Random& random_;
  Records records_{uint64_t{1} << 50};
  const Records::Vars vars_ = {records_.var("a"), records_.var("b"), records_.var("c"),
                               records_.var("d"), records_.var("e"), records_.var("f")};
  std::vector<Task*> history_;
  std::map<const Task*, std::vector<const Task*>> unsettled_;  // Each with its predecessors.
  PendingTasks pending_;
};

TEST(PendingTasks, ATaskIsPendingUntilTheHostKnowsThatItHasFinished) {
  test::for_each_seed(100, [](Random& random) {
    PendingModel model(random);
    for (int i = 0; i < 40 && !HasFailure(); ++i) model.step();
  });
}

TEST(PendingTasks, TheOldestAreTakenToHaveFinished) {
  for (const TaskKind kind : {TaskKind::kPlain, TaskKind::kDelete}) {
    Records records;
    VarState* const var = records.var("var");
    PendingTasks pending;
    pending.add(records.task("oldest", {}, {var}));
    Task& later = records.task("later");
    later.kind = kind;
    later.sequence = PendingTasks::kMostTasks;
    pending.add(later);
    EXPECT_EQ(pending.host_permission(*var->audit), Permission::kNone);
    ++later.sequence;
    pending.add(later);
    EXPECT_EQ(pending.host_permission(*var->audit), Permission::kWrite);
  }
}

// As for a model's weights, which many tasks read and none writes.
TEST(PendingTasks, AVariablesReadersAreKeptShortAtLittleCost) {
  constexpr uint64_t kPendingReaders = 63;
  Records records;
  VarState* const var = records.var("weights");
  const std::vector<uint64_t>& readers = var->audit->readers;
  PendingTasks pending;
  int sweeps = 0;
  for (int i = 0; i < 1000; ++i) {
    const size_t before = readers.size();
    Task& reader = records.task("reader", {var});
    pending.add(reader);
    if (readers.size() <= before) ++sweeps;
    if (reader.sequence > kPendingReaders) pending.settle(reader.sequence - kPendingReaders);
    ASSERT_LE(readers.size(), 4 * kPendingReaders);
  }
  EXPECT_LT(sweeps, 50);
  pending.add(records.task("writer", {}, {var}));
  EXPECT_TRUE(readers.empty());
}

}  // namespace
}  // namespace tensan::internal
