#pragma once

#include <vector>

#include "tensan/engine/engine.h"
#include "tensan/engine/parallel_for.h"

namespace tensan::test {

// Counts in tasks that use parallel_for. Each process has its own copy after a fork.
class Workload {
 public:
  explicit Workload(Engine& engine) : engine_(engine), var_(engine.new_var()) {}
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;
  ~Workload() { engine_.wait(var_); }

  void push(int rounds) {
    expected_ += rounds;
    for (int i = 0; i < rounds; ++i) {
      // Do not capture `this`: in a child, a new thread may reuse the stack that holds it.
      engine_.push({.name = "count", .writes = {var_}}, [cells = cells_.data()] {
        parallel_for(0, kCells, 256, [&](int64_t first, int64_t last) {
          for (int64_t cell = first; cell < last; ++cell) ++cells[cell];
        });
      });
    }
  }

  // Whether the work pushed so far, and some more, each took effect exactly once.
  bool carries_on() {
    push(10);
    engine_.wait(var_);
    return cells_ == std::vector<int>(kCells, expected_);
  }

 private:
  static constexpr int kCells = 2048;
  Engine& engine_;
  const Var var_;
  std::vector<int> cells_ = std::vector<int>(kCells);
  int expected_ = 0;
};

}  // namespace tensan::test
