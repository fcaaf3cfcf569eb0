#include "tensan/engine/tasks/failures.h"

#include <map>
#include <optional>
#include <set>

#include "tests/tasks/records.h"

namespace tensan::test {
namespace {

using internal::Failure;
using internal::FailureLog;
using internal::Failures;
using internal::make_failure;

// A failure is known by the number that it throws.
using Id = int;
constexpr Id kNone = 0;
constexpr Id kOutOfMemory = -1;

Id id_of(const std::shared_ptr<Failure>& failure) {
  if (!failure) return kNone;
  try {
    std::rethrow_exception(failure->error);
  } catch (Id id) {
    return id;
  } catch (const std::bad_alloc&) {
    return kOutOfMemory;
  }
}

// The rules of docs/engine.md, applied at once. The log applies them lazily.
class Model {
 public:
  void add(Id id, const Task& task) {
    Entry& entry = entries_[id];
    entry = {.sequence = task.sequence, .thrown_at = entry.thrown_at};
  }

  Id inherited_by(Task& task) {
    Id earliest = kNone;
    for (const Access& access : task.accesses()) earliest = earlier(earliest, failed_[access.var]);
    return earliest;
  }

  void spread(Task& task, Id id) {
    if (task.sequence > entries_[id].thrown_at) entries_[id].thrown = false;
    for (const Access& access : task.accesses()) {
      if (access.writes) failed_[access.var] = id;
    }
  }

  Id wait(Task& marker) {
    const VarState* var = marker.accesses()[0].var;
    const Id id = var->spec.keep_error ? failed_[var] : std::exchange(failed_[var], kNone);
    return mark_thrown(id, marker.sequence);
  }

  Id wait_all(uint64_t sequence) {
    Id earliest = kNone;
    for (const auto& [id, entry] : entries_) {
      if (!entry.thrown) earliest = earlier(earliest, id);
    }
    mark_thrown(earliest, sequence);
    for (auto& [var, id] : failed_) {
      if (id != kNone && entries_[id].thrown && !var->spec.keep_error) id = kNone;
    }
    return earliest;
  }

  void disown() {
    for (auto& [id, entry] : entries_) entry.inherited = true;
  }

  std::multiset<Id> lost() const {
    std::multiset<Id> ids;
    for (const auto& [id, entry] : entries_) {
      if (!entry.thrown && !entry.inherited) ids.insert(id);
    }
    return ids;
  }

 private:
  struct Entry {
    uint64_t sequence = 0;
    uint64_t thrown_at = 0;
    bool thrown = false;
    bool inherited = false;
  };

  Id earlier(Id one, Id other) {
    if (one == kNone || other == kNone) return one + other;
    return entries_[one].sequence < entries_[other].sequence ? one : other;
  }

  Id mark_thrown(Id id, uint64_t sequence) {
    if (id == kNone) return id;
    entries_[id].thrown = true;
    entries_[id].thrown_at = std::max(entries_[id].thrown_at, sequence);
    return id;
  }

  std::map<Id, Entry> entries_;
  std::map<const VarState*, Id> failed_;
};

// Runs tasks and waits in any order, as the Core would, and compares each answer with the model's.
class Trial {
 public:
  explicit Trial(Random& random) : random_(random), is_short_of_memory_(random.below(2) == 0) {
    records_.vars[0].spec.keep_error = random.below(2) == 0;
  }

  void take_step() {
    const uint64_t choice = random_.below(40);
    if (choice < 15) {
      pending_.push_back(&records_.new_task(random_));
    } else if (choice < 18) {
      pending_.push_back(&records_.new_task({{random_.below(Records::kVars), true}}));
      pending_.back()->kind = TaskKind::kWait;
    } else if (choice < 34) {
      if (!pending_.empty()) run(*take_any(pending_, random_));
    } else if (choice < 37) {
      wait_all();
    } else if (choice < 39) {
      release_unused();
    } else {
      log_.disown();
      model_.disown();
    }
  }

  void end() {
    if (random_.below(2) == 0) {
      while (wait_all() != kNone) continue;
    }
    std::multiset<Id> lost;
    for (const auto& failure : log_.take_unthrown()) lost.insert(id_of(failure));
    EXPECT_EQ(lost, model_.lost());
    EXPECT_TRUE(log_.take_unthrown().empty());
  }

 private:
  uint64_t any_allowance() {
    return is_short_of_memory_ && random_.below(2) == 0 ? random_.below(2) : 1000;
  }

  void run(Task& task) {
    if (task.kind == TaskKind::kWait) {
      EXPECT_EQ(id_of(log_.take_for_wait(task)), model_.wait(task));
      return;
    }
    task.failure = log_.inherited_by(task);
    EXPECT_EQ(id_of(task.failure), model_.inherited_by(task));
    if (!task.failure && random_.below(2) == 0) fail(task);
    if (!task.failure) return;
    with_allocations(0, [&] { log_.spread(task); });
    model_.spread(task, id_of(task.failure));
    task.failure.reset();
  }

  void fail(Task& task) {
    const auto id = static_cast<Id>(task.sequence);
    const std::exception_ptr error = std::make_exception_ptr(id);
    const uint64_t to_make = any_allowance();
    const uint64_t to_add = any_allowance();
    const auto failure = with_allocations(to_make, [&] { return make_failure(task, error); });
    task.failure = with_allocations(to_add, [&] { return log_.add(task, failure); });
    const Id logged = id_of(task.failure);
    EXPECT_TRUE(logged == id || (logged == kOutOfMemory && std::min(to_make, to_add) < 2));
    model_.add(logged, task);
  }

  Id wait_all() {
    const uint64_t sequence = records_.tasks.size();
    const Id thrown = id_of(log_.take_for_wait_all(sequence));
    const Id expected = model_.wait_all(sequence);
    EXPECT_EQ(thrown, expected);
    return expected;
  }

  void release_unused() {
    for (const auto& failure :
         with_allocations(any_allowance(), [&] { return log_.release_unused(); })) {
      EXPECT_EQ(failure.use_count(), 1);
    }
  }

  Random& random_;
  const bool is_short_of_memory_;
  Records records_;
  std::vector<Task*> pending_;
  FailureLog log_;
  Model model_;
};

TEST(FailureLog, FollowsTheRulesWithOrWithoutMemory) {
  for_each_seed(600, [](Random& random) {
    Trial trial(random);
    for (uint64_t steps = 2 + random.below(150); steps > 0; --steps) trial.take_step();
    trial.end();
  });
}

std::shared_ptr<Failure> add_failure(FailureLog& log, const Task& task) {
  return log.add(task, make_failure(task, std::make_exception_ptr(static_cast<Id>(task.sequence))));
}

TEST(FailureLog, ThrowsInPushOrderWhateverElseHasChangedItsQueue) {
  for_each_seed(100, [](Random& random) {
    Records records;
    std::vector<Task*> tasks(14);
    for (Task*& task : tasks) task = &records.new_task();
    FailureLog log;
    std::map<uint64_t, Id> expected;
    uint64_t last_unrecorded = 0;
    while (!tasks.empty()) {
      const Task& task = *take_any(tasks, random);
      if (const uint64_t choice = random.below(4); choice == 0) {
        log.mark_thrown(*add_failure(log, task));
        if (random.below(2) == 0) log.release_unused();
      } else if (choice == 1) {
        with_allocations(0, [&] { log.add(task, make_failure(task, "has no memory")); });
        expected.erase(std::exchange(last_unrecorded, task.sequence));
        expected[task.sequence] = kOutOfMemory;
      } else {
        expected[task.sequence] = id_of(add_failure(log, task));
      }
    }
    for (const auto& [sequence, id] : expected) EXPECT_EQ(id_of(log.take_for_wait_all(14)), id);
    EXPECT_EQ(log.take_for_wait_all(14), nullptr);
  });
}

TEST(FailureLog, ReleasesAFailureOnceItIsThrownAndNothingRefersToIt) {
  Records records;
  FailureLog log;
  std::shared_ptr<Failure> failure = add_failure(log, records.new_task());
  log.mark_thrown(*failure);
  EXPECT_TRUE(log.release_unused().empty());
  failure.reset();
  EXPECT_TRUE(with_allocations(0, [&] { return log.release_unused(); }).empty());
  EXPECT_FALSE(log.empty());

  const Failures released = log.release_unused();
  ASSERT_EQ(released.size(), 1U);
  EXPECT_EQ(id_of(released[0]), 1);
  EXPECT_TRUE(log.empty());
}

// A search at every call would make throwing n failures take quadratic time.
TEST(FailureLog, SearchesALongLogOnlyNowAndThen) {
  Records records;
  FailureLog log;
  for (int i = 0; i < 1000; ++i) add_failure(log, records.new_task());
  int searches = 0;
  for (int i = 0; i < 300; ++i) {
    log.take_for_wait_all(1000);
    searches += log.release_unused().empty() ? 0 : 1;
  }
  EXPECT_GE(searches, 2);
  EXPECT_LE(searches, 30);
}

}  // namespace
}  // namespace tensan::test
