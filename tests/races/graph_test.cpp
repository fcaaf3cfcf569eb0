// Random task graphs over plain memory. A missing edge changes the result, or is a race for TSan.

#include <array>

#include "tensan/base/random.h"
#include "tests/support/engines.h"

namespace tensan::test {
namespace {

using internal::Random;

struct Step {
  std::vector<size_t> reads;
  std::vector<size_t> writes;
  int priority;
  bool asynchronous;
  bool waited_for;
};

struct Program {
  explicit Program(uint64_t seed) {
    Random random(seed);
    cell_count = 1 + random.below(24);
    const auto cells = [&](uint64_t most) {
      std::vector<size_t> chosen(random.below(most + 1));
      for (size_t& cell : chosen) cell = random.below(cell_count);
      return chosen;
    };
    for (int i = 0; i < 600; ++i) {
      steps.push_back({cells(5), cells(2), static_cast<int>(random.below(3)) - 1,
                       random.below(8) == 0, random.below(50) == 0});
    }
  }

  size_t cell_count;
  std::vector<Step> steps;
};

// The cells, then what each step read, then what the pushing thread saw after each wait.
class Memory {
 public:
  explicit Memory(const Program& program)
      : cells_(program.cell_count), read_(program.steps.size()), seen_(program.steps.size()) {}

  void apply(const Step& step, size_t index) {
    uint64_t hash = index;
    for (const size_t cell : step.reads) hash = Random(hash ^ cells_[cell]).next();
    read_[index] = hash;
    for (const size_t cell : step.writes) cells_[cell] = Random(hash ^ cells_[cell]).next();
  }
  void observe(size_t index) { seen_[index] = cells_[index % cells_.size()]; }

  bool operator==(const Memory&) const = default;

 private:
  std::vector<uint64_t> cells_;
  std::vector<uint64_t> read_;
  std::vector<uint64_t> seen_;
};

Memory run_in_sequence(const Program& program) {
  Memory memory(program);
  for (size_t i = 0; i < program.steps.size(); ++i) {
    memory.apply(program.steps[i], i);
    if (program.steps[i].waited_for) memory.observe(i);
  }
  return memory;
}

Memory run_on(Engine& engine, const Program& program) {
  Memory memory(program);
  std::vector<Var> vars(program.cell_count);
  for (Var& var : vars) var = engine.new_var();
  for (size_t i = 0; i < program.steps.size(); ++i) {
    const Step& step = program.steps[i];
    TaskSpec spec = {.priority = step.priority};
    for (const size_t cell : step.reads) spec.reads.push_back(vars[cell]);
    for (const size_t cell : step.writes) spec.writes.push_back(vars[cell]);
    if (step.asynchronous) {
      engine.push_async(spec, [&, i](Completion completion) {
        memory.apply(program.steps[i], i);
        engine.push({}, [completion = std::move(completion)]() mutable { completion.done(); });
      });
    } else {
      engine.push(spec, [&, i] { memory.apply(program.steps[i], i); });
    }
    if (step.waited_for) {
      engine.wait(vars[i % vars.size()]);
      memory.observe(i);
    }
  }
  for (const Var var : vars) engine.delete_var(var);
  engine.wait_all();
  return memory;
}

using RandomGraphs = EngineTest;
TENSAN_TEST_ON(RandomGraphs, schedulers());

TEST_P(RandomGraphs, GiveTheResultOfNaiveAndOfPlainSequence) {
  Engine naive(parse_options("engine=naive"));
  for (uint64_t seed = 0; seed < 25; ++seed) {
    const Program program(seed);
    const Memory result = run_on(engine, program);
    ASSERT_TRUE(result == run_on(naive, program)) << "seed " << seed;
    ASSERT_TRUE(result == run_in_sequence(program)) << "seed " << seed;
  }
}

TEST_P(RandomGraphs, MayBePushedFromSeveralThreadsAtOnce) {
  std::array<std::jthread, 3> threads;
  for (uint64_t i = 0; i < threads.size(); ++i) {
    threads[i] = std::jthread([&, i] {
      for (uint64_t seed = 100 + i; seed < 115; seed += 3) {
        const Program program(seed);
        EXPECT_TRUE(run_on(engine, program) == run_in_sequence(program)) << "seed " << seed;
      }
    });
  }
}

}  // namespace
}  // namespace tensan::test
