#include "tensan/engine/tasks/intake.h"

#include <functional>
#include <map>
#include <set>

#include "tensan/base/build.h"
#include "tests/tasks/records.h"

namespace tensan::test {
namespace {

using internal::Probe;
using internal::ProbeScope;

class Intake : public testing::Test {
 protected:
  ~Intake() override { recycle(collect()); }

  Var new_var(const std::string& name = "") { return intake.new_var({.name = name}, nullptr); }

  Task& add(const TaskSpec& spec, TaskKind kind = TaskKind::kPlain, const Task* parent = nullptr) {
    Function<> body;
    return *intake.add(kind, spec, body, {parent}).task;
  }

  // Returns the variable's record, which is not free until it is released.
  VarState& delete_var(Var var) {
    return *add({.writes = {var}}, TaskKind::kDelete).accesses()[0].var;
  }

  std::vector<Task*> collect() { return recycle({}); }

  // Also collects.
  std::vector<Task*> recycle(const std::vector<Task*>& tasks) {
    internal::Intake::FreeList finished;
    for (Task* task : tasks) finished.push(*task);
    std::vector<Task*> batch;
    intake.exchange(batch, finished);
    EXPECT_EQ(finished.size, 0U);
    return batch;
  }

  internal::Intake intake;
};

TEST_F(Intake, ListsEachVariableOnceAndAsWrittenIfAnyUseIs) {
  std::vector<Var> vars;
  for (int i = 0; i < 6; ++i) vars.push_back(new_var(std::to_string(i)));
  for_each_seed(200, [&](Random& random) {
    TaskSpec spec;
    std::map<std::string, bool> expected;
    for (uint64_t uses = random.below(9); uses > 0; --uses) {
      const size_t var = random.below(vars.size());
      const bool writes = random.below(2) == 0;
      (writes ? spec.writes : spec.reads).push_back(vars[var]);
      expected[std::to_string(var)] |= writes;
    }
    Task& task = add(spec);
    std::map<std::string, bool> listed;
    for (const Access& access : task.accesses()) {
      EXPECT_TRUE(listed.emplace(access.var->spec.name, access.writes).second);
      EXPECT_EQ(access.task, &task);
    }
    EXPECT_EQ(listed, expected);
    recycle(collect());
  });
}

TEST_F(Intake, HandsTasksOverInOrderAndReusesEveryFinishedOne) {
  std::vector<Task*> unfinished;
  std::set<Task*> finished;
  uint64_t sequence = 0;
  for_each_seed(100, [&](Random& random) {
    std::vector<Task*> added(random.below(4));
    for (Task*& task : added) {
      const Task* parent = unfinished.empty() || random.below(2) == 0 ? nullptr : unfinished[0];
      task = &add({}, TaskKind::kPlain, parent);
      EXPECT_EQ(task->sequence, ++sequence);
      EXPECT_EQ(task->root, parent != nullptr ? parent->root : sequence);
      EXPECT_TRUE(finished.empty() || finished.erase(task) == 1);
      EXPECT_TRUE(intake.has_tasks());
    }
    std::vector<Task*> ending(random.below(unfinished.size() + 1));
    for (Task*& task : ending) finished.insert(task = take_any(unfinished, random));
    EXPECT_EQ(recycle(ending), added);
    EXPECT_FALSE(intake.has_tasks());
    unfinished.insert(unfinished.end(), added.begin(), added.end());
  });
  recycle(unfinished);
}

TEST_F(Intake, FreesTheTasksOfABurst) {
  constexpr int kBurst = 20'000;
  for (int i = 0; i < kBurst; ++i) add({});
  const std::vector<Task*> tasks = collect();
  Probe probe;
  {
    const ProbeScope scope(&probe);
    recycle(tasks);
  }
  EXPECT_LT(probe.live_blocks, -1000);
  EXPECT_GT(probe.live_blocks, 2000 - kBurst);
}

TEST_F(Intake, GivesADeletedVariablesSlotToAnotherOnlyOnceItIsReleased) {
  std::vector<Var> live;
  std::vector<VarState*> deleted;
  std::set<uint32_t> free_slots;
  uint32_t slot_count = 0;
  for_each_seed(200, [&](Random& random) {
    if (const uint64_t choice = random.below(3); choice == 0 && !live.empty()) {
      const Var var = take_any(live, random);
      deleted.push_back(&delete_var(var));
      EXPECT_THROW(add({.reads = {var}}), Error);
    } else if (choice == 1 && !deleted.empty()) {
      VarState& state = *take_any(deleted, random);
      free_slots.insert(state.slot);
      intake.release(state);
    } else {
      const uint32_t slot = add({.reads = {live.emplace_back(new_var())}}).accesses()[0].var->slot;
      EXPECT_TRUE(free_slots.empty() ? slot == slot_count++ : free_slots.erase(slot) == 1);
    }
  });
}

TEST_F(Intake, KeepsEachDeletionThatIsPutOffOnce) {
  const std::array vars = {new_var(), new_var(), new_var(), new_var()};
  delete_var(vars[3]);
  std::string called;
  const auto put_off = [&](Var var, Function<> on_delete) {
    with_allocations(0, [&] { intake.put_off_deletion(var, on_delete); });
  };
  put_off(vars[2], [&] { called += "first "; });
  put_off(vars[1], {});
  put_off(vars[1], [&] { called += "repeated "; });
  put_off(vars[3], [&] { called += "deleted "; });

  std::vector<Var> popped;
  for (auto deletions = intake.take_deletions(); deletions.first != nullptr && popped.size() < 4;) {
    Function<> on_delete;
    popped.push_back(intake.pop_deletion(deletions, on_delete));
    on_delete();
  }
  EXPECT_TRUE(std::ranges::is_permutation(popped, std::array{vars[1], vars[2]}));
  EXPECT_EQ(called, "first ");
  EXPECT_EQ(intake.take_deletions().first, nullptr);
}

// Nothing but the Intake's lock orders the two threads, so TSan reports a call that skips it.
TEST_F(Intake, MayBeCalledWhileAnotherThreadChangesEverything) {
  const Var kept = new_var();
  const Var put_off = new_var();
  VarState& deleted = delete_var(new_var());
  Function<> nothing;
  internal::Intake::Deletions deletions;
  std::vector<Task*> collected;
  const std::vector<std::function<void()>> calls = {
      [&] { new_var(); },
      [&] { EXPECT_EQ(intake.audit_of(kept), nullptr); },
      [&] { intake.release(deleted); },
      [&] { intake.put_off_deletion(put_off, nothing); },
      [&] { intake.take_deletions(); },
      [&] { EXPECT_EQ(intake.pop_deletion(deletions, nothing), kept); },
      [&] { add({.reads = {kept}}); },
      [&] { collected = collect(); }};
  intake.put_off_deletion(kept, nothing);
  deletions = intake.take_deletions();

  size_t growth = 4;
  for (const auto& call : calls) {
    const auto change_everything = [&] {
      growth *= 2;  // Enough to move the table of variables.
      for (size_t i = 0; i < growth; ++i) new_var();
      Function<> on_delete;
      intake.put_off_deletion(new_var(), on_delete);
      add({});
    };
    on_threads(2, [&](size_t thread) { thread == 0 ? call() : change_everything(); });
  }
  recycle(recycle(collected));
}

TEST(WarmEngine, AllocatesNothingForVariablesTasksAndWaits) {
  if (internal::kTsan) GTEST_SKIP() << "naming a task for TSan's reports allocates";
  Engine engine(parse_options("engine=naive:push_traces=0"));
  const auto work = [&](int rounds) {
    for (int i = 0; i < rounds; ++i) {
      const Var var = engine.new_var();
      engine.push({.reads = {var}}, [] {});
      engine.wait(var);
      engine.delete_var(var);
      engine.wait_all();
    }
  };
  work(3);
  Probe probe;
  const ProbeScope scope(&probe);
  work(100);
  EXPECT_EQ(probe.allocations, 0);
}

TEST(StarvedEngine, RetriesADeletionAtTheNextNewVarAndAtItsEnd) {
  int deleted = 0;
  {
    Engine engine(parse_options("engine=naive:push_traces=1"));
    for (int round = 0; round < 2; ++round) {
      const Var var = engine.new_var();
      with_allocations(0, [&] { engine.delete_var(var, [&] { ++deleted; }); });
      EXPECT_EQ(deleted, round);
    }
  }
  EXPECT_EQ(deleted, 2);
}

}  // namespace
}  // namespace tensan::test
