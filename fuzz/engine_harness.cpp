#include "fuzz/engine_harness.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "tensan/base/random.h"
#include "tensan/diag/crash/last_words.h"
#include "tensan/diag/fuzzing.h"
#include "tensan/diag/options_internal.h"
#include "tensan/diag/report.h"
#include "tensan/engine/engine.h"
#include "tensan/ops/sampler.h"

namespace tensan::fuzz {
namespace {

constexpr size_t kCells = 5;

enum class Action : uint8_t { kPush, kPushAsync, kPushNested, kThrow, kWait, kRenew };

struct Step {
  Action action;
  size_t cell;     // For kWait and kRenew.
  unsigned reads;  // A bit for each cell.
  unsigned writes;
  int priority;
};

bool has(unsigned cells, size_t cell) { return ((cells >> cell) & 1U) != 0; }

struct Thrown {
  size_t step;
};

// Each step records what it saw: 0 if it was skipped, and for a wait that threw, which step failed.
struct State {
  explicit State(size_t steps) : seen(steps) {}

  void compute(const Step& step, size_t index) {
    uint64_t hash = index + 1;
    for (size_t cell = 0; cell < kCells; ++cell) {
      if (has(step.reads | step.writes, cell)) hash = internal::Random(hash ^ cells[cell]).next();
    }
    seen[index] = hash;
    for (size_t cell = 0; cell < kCells; ++cell) {
      if (has(step.writes, cell)) cells[cell] = hash;
    }
  }

  void renew(size_t cell, size_t index) { seen[index] = cells[cell]; }

  bool operator==(const State&) const = default;

  std::array<uint64_t, kCells> cells = {};
  std::vector<uint64_t> seen;
};

State run_model(const std::vector<Step>& steps) {
  State state(steps.size());
  std::array<std::optional<size_t>, kCells> failed_by;
  for (size_t i = 0; i < steps.size(); ++i) {
    const Step& step = steps[i];
    if (step.action == Action::kWait || step.action == Action::kRenew) {
      const bool throws = step.action == Action::kWait && failed_by[step.cell];
      state.seen[i] = throws ? *failed_by[step.cell] + 1 : state.cells[step.cell];
      failed_by[step.cell].reset();
      continue;
    }
    std::optional<size_t> failure;
    for (size_t cell = 0; cell < kCells; ++cell) {
      if (!has(step.reads | step.writes, cell) || !failed_by[cell]) continue;
      failure = std::min(failure.value_or(i), *failed_by[cell]);
    }
    if (!failure) state.compute(step, i);
    if (!failure && step.action == Action::kThrow) failure = i;
    for (size_t cell = 0; cell < kCells; ++cell) {
      if (has(step.writes, cell)) failed_by[cell] = failure;
    }
  }
  return state;
}

class Runner {
 public:
  Runner(Engine& engine, const std::vector<Step>& steps, EditTask edit)
      : engine_(engine), steps_(steps), edit_(edit), state_(steps.size()) {}

  State run() {
    for (Var& var : vars_) var = engine_.new_var();
    for (size_t i = 0; i < steps_.size(); ++i) take(steps_[i], i);
    for (const Var var : vars_) engine_.delete_var(var);
    while (true) {
      try {
        engine_.wait_all();
        return state_;
      } catch (const Thrown&) {  // NOLINT(bugprone-empty-catch): each is thrown once.
      }
    }
  }

 private:
  void take(const Step& step, size_t i) {
    TaskSpec spec = {.priority = step.priority};
    for (size_t cell = 0; cell < kCells; ++cell) {
      if (has(step.reads, cell)) spec.reads.push_back(vars_[cell]);
      if (has(step.writes, cell)) spec.writes.push_back(vars_[cell]);
    }
    if (edit_ != nullptr) edit_(spec);
    const auto compute = [this, &step, i] { state_.compute(step, i); };
    switch (step.action) {
      case Action::kPush: return engine_.push(spec, compute);
      case Action::kPushAsync:
        return engine_.push_async(spec, [this, compute](Completion completion) {
          engine_.push({}, [compute, own = std::move(completion)]() mutable {
            compute();
            own.done();
          });
        });
      case Action::kPushNested:
        return engine_.push(spec, [this, compute] {
          const Var inner = engine_.new_var();
          engine_.push({.writes = {inner}}, compute);
          engine_.wait(inner);
          engine_.delete_var(inner);
        });
      case Action::kThrow:
        return engine_.push(spec, [compute, i] {
          compute();
          throw Thrown{i};
        });
      case Action::kWait: return wait(step.cell, i);
      case Action::kRenew: return renew(step.cell, i);
    }
  }

  void wait(size_t cell, size_t i) {
    try {
      engine_.wait(vars_[cell]);
      state_.seen[i] = state_.cells[cell];
    } catch (const Thrown& thrown) {
      state_.seen[i] = thrown.step + 1;
    }
  }

  // Deletes the cell's variable while it is in use. Tasks on the new one wait for that deletion.
  void renew(size_t cell, size_t i) {
    const Var old = std::exchange(vars_[cell], engine_.new_var());
    engine_.push_async({.writes = {vars_[cell]}}, [this, old, cell, i](Completion completion) {
      engine_.delete_var(old, [this, cell, i, own = std::move(completion)]() mutable {
        state_.renew(cell, i);
        own.done();
      });
    });
  }

  Engine& engine_;
  const std::vector<Step>& steps_;
  const EditTask edit_;
  State state_;
  std::array<Var, kCells> vars_;
};

void compare(Engine& engine, const std::vector<Step>& steps, EditTask edit, const State& expected) {
  const State actual = Runner(engine, steps, edit).run();
  if (actual == expected) return;
  const auto step = std::ranges::mismatch(actual.seen, expected.seen).in1 - actual.seen.begin();
  internal::report(
      {.kind = internal::kWrongResult,
       .message = fmt::format("{} departs from the sequential model at step {} of {}",
                              internal::format_options(engine.options()), step, steps.size())});
}

// "push(reads=ab writes=c priority=1) wait(c)", where a letter is a variable.
std::string describe(const std::vector<Step>& steps) {
  constexpr std::array kNames = {"push", "push_async", "push_nested", "throw", "wait", "renew"};
  const auto letters = [](unsigned cells) {
    std::string text;
    for (size_t cell = 0; cell < kCells; ++cell) {
      if (has(cells, cell)) text += static_cast<char>('a' + cell);
    }
    return text;
  };
  std::string text = "the program";
  for (const Step& step : steps) {
    text += fmt::format(" {}({})", kNames[static_cast<size_t>(step.action)],
                        step.action >= Action::kWait
                            ? letters(1U << step.cell)
                            : fmt::format("reads={} writes={} priority={}", letters(step.reads),
                                          letters(step.writes), step.priority));
  }
  return text;
}

std::vector<Step> read_steps(Sampler& sampler, size_t input_bytes) {
  std::vector<Step> steps(input_bytes / 4);
  for (Step& step : steps) {
    const int64_t choice = sampler.between(0, 239);
    const auto cells = [&] { return static_cast<unsigned>(sampler.between(0, (1 << kCells) - 1)); };
    const auto fewer_cells = [&] {
      const unsigned first = cells();
      return first & cells();
    };
    step = {.action = static_cast<Action>(std::max<int64_t>(0, (choice % 8) - 2)),
            .cell = static_cast<size_t>(choice / 8) % kCells,
            .reads = cells(),
            .writes = fewer_cells(),
            .priority = static_cast<int>(choice / 80) - 1};
  }
  return steps;
}

}  // namespace

void run_engine_program(Engine& engine, std::span<const uint8_t> input) {
  Sampler sampler(input);
  const std::vector<Step> steps = read_steps(sampler, input.size());
  compare(engine, steps, nullptr, run_model(steps));
}

void fuzz_engine(std::span<const uint8_t> input, EditTask edit) {
  Sampler sampler(input);
  Engine shuffle({.engine = EngineKind::kShuffle, .seed = sampler.between(0, 255)});
  internal::withdraw_replay();  // Tasks fail here on purpose, and the input is what replays a run.
  const std::vector<Step> steps = read_steps(sampler, input.size());
  if (internal::is_replaying()) internal::show_input(describe(steps));

  static std::array<Engine, 3> others = {Engine(parse_options("engine=naive")),
                                         Engine(parse_options("engine=threaded:workers=3")),
                                         Engine(parse_options("engine=audit"))};
  const State expected = run_model(steps);
  compare(shuffle, steps, edit, expected);
  for (Engine& engine : others) compare(engine, steps, edit, expected);
}

}  // namespace tensan::fuzz
