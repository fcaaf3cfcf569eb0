// Pieces that the engine's scenarios share.
#pragma once

#include <fmt/format.h>

#include <array>
#include <atomic>
#include <memory>
#include <vector>

#include "fuzz/engine_harness.h"
#include "tensan/engine/core/core.h"
#include "tensan/engine/parallel_for.h"
#include "tests/schedule/explore.h"

namespace tensan::test {

// Stack traces would take most of a run's time.
inline Options quick_options(std::string_view text) {
  return parse_options(fmt::format("push_traces=0:worker_stack_kb=512:{}", text));
}

inline Options any_threaded_engine() {
  return quick_options(fmt::format("workers={}", 1 + choose(3)));
}

inline Options any_serial_engine() {
  constexpr std::array kSchedulers = {"naive", "shuffle", "audit"};
  return quick_options(fmt::format("engine={}:workers=2:seed={}",
                                   kSchedulers[choose(kSchedulers.size())], choose(100)));
}

inline Options with_watchdog(Options options) {
  options.hang_timeout_s = 1000;
  return options;
}

inline Options any_engine() {
  const Options options = choose(3) == 0 ? any_serial_engine() : any_threaded_engine();
  return choose(4) == 0 ? with_watchdog(options) : options;
}

// A few steps of the engine fuzzer's, with failures, completions, nested waits and deletions. It is
// compared with running them in sequence.
inline void run_any_program(Engine& engine) {
  std::vector<uint8_t> input(4 * (2 + choose(8)));
  for (uint8_t& byte : input) byte = static_cast<uint8_t>(choose(256));
  fuzz::run_engine_program(engine, input);
}

// A checked build asserts this engine's invariants whenever its lock is released.
class InspectedEngine : public Engine {
 public:
  using Engine::Engine;

  internal::Core& core() { return internal::Core::of(*this); }

 private:
  const Invariant invariant_{core().mutex(), [&core = core()] {
                               core.mutex().assert_held();
                               core.check_invariants();
                             }};
};

// Starts an asynchronous task, which must be ready to run, and returns its handle.
inline Completion hold(Engine& engine, const TaskSpec& spec) {
  const Var handed_over = engine.new_var();
  const auto handle = std::make_shared<Completion>();
  engine.push_async({.writes = {handed_over}}, [=, &engine](Completion hand_over) {
    engine.push_async(spec, [handle, hand_over = std::move(hand_over)](Completion own) mutable {
      *handle = std::move(own);
      hand_over.done();
    });
  });
  engine.wait(handed_over);
  return std::move(*handle);
}

// Counts in tasks of every kind, on one variable. The count is on the heap, because in a forked
// child a new thread may be given the stack of one that is gone.
class Counter {
 public:
  explicit Counter(Engine& engine) : engine_(engine), var_(engine.new_var()) {}

  void push(int tasks) {
    for (int i = 0; i < tasks; ++i, ++expected_) push_one();
  }

  // Whether the tasks pushed so far, and some more, each took effect exactly once.
  bool carries_on() {
    push(2);
    engine_.wait(var_);
    return *cells_ == Cells{expected_, expected_, expected_};
  }

 private:
  using Cells = std::array<int, 3>;

  void push_one() {
    const TaskSpec spec = {.writes = {var_}, .priority = static_cast<int>(choose(4) / 3)};
    const auto count = [cells = cells_.get(), grain = static_cast<int64_t>(1 + choose(3))] {
      parallel_for(0, 3, grain, [&](int64_t first, int64_t last) {
        step();
        for (int64_t cell = first; cell < last; ++cell) ++(*cells)[static_cast<size_t>(cell)];
      });
    };
    const auto count_in_another_task = [count, &engine = engine_] {
      const Var inner = engine.new_var();
      engine.push({.writes = {inner}}, count);
      engine.wait(inner);
    };
    choose(4) == 0 ? engine_.push(spec, count_in_another_task) : engine_.push(spec, count);
  }

  Engine& engine_;
  const Var var_;
  const std::unique_ptr<Cells> cells_ = std::make_unique<Cells>();
  int expected_ = 0;
};

inline bool works(Engine& engine) { return Counter(engine).carries_on(); }

// A point that threads pass only once all of them are there.
class Meeting {
 public:
  explicit Meeting(int parties) : parties_(parties) {}

  void attend() {
    ++arrived_;
    wait_until([&] { return arrived_ >= parties_; });
  }

 private:
  const int parties_;
  std::atomic<int> arrived_ = 0;
};

// Threads wait at it until one opens it.
class Latch {
 public:
  void open() { is_open_ = true; }
  void wait() const {
    wait_until([&] { return is_open_.load(); });
  }

 private:
  std::atomic<bool> is_open_ = false;
};

}  // namespace tensan::test
