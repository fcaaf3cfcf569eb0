// The workload that every runtime is given: tasks that each read two cells and write a third.
//
// Usage of each program: PROGRAM CELLS TASKS. It prints nanoseconds a task, from the first push to
// the end of the final wait, and its peak memory in KiB.
#pragma once

#include <sys/resource.h>

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

namespace bench {

inline constexpr int kThreads = 2;

struct alignas(64) Cell {
  uint64_t value = 1;
};

inline void combine(const Cell& a, const Cell& b, Cell& result) {
  result.value = (a.value * 3) + b.value + 1;
}

class Workload {
 public:
  Workload(int argc, char** argv) {
    if (argc != 3) {
      std::fprintf(stderr, "usage: %s CELLS TASKS\n", argv[0]);
      std::exit(2);
    }
    cells.resize(std::strtoul(argv[1], nullptr, 10));
    tasks_ = std::strtoul(argv[2], nullptr, 10);
  }

  // Calls push(a, b, result) with three random indices for each task.
  template <class Push>
  void for_each_task(const Push& push) const {
    uint64_t state = 1;
    for (size_t i = 0; i < tasks_; ++i) {
      state = (state * 6364136223846793005U) + 1442695040888963407U;
      const auto pick = [&](int shift) {
        return (((state >> shift) & 0xffff) * cells.size()) >> 16;
      };
      push(pick(16), pick(32), pick(48));
    }
  }

  void start() { start_ = std::chrono::steady_clock::now(); }
  void stop() { elapsed_ = std::chrono::steady_clock::now() - start_; }

  // Prints the figures and returns 0, if the cells are what running the tasks in sequence gives.
  int report() const {
    std::vector<Cell> expected(cells.size());
    for_each_task(
        [&](size_t a, size_t b, size_t c) { combine(expected[a], expected[b], expected[c]); });
    for (size_t i = 0; i < cells.size(); ++i) {
      if (cells[i].value == expected[i].value) continue;
      std::fputs("the result is wrong\n", stderr);
      return 1;
    }
    rusage usage = {};
    getrusage(RUSAGE_SELF, &usage);
    std::printf("%f %ld\n", elapsed_.count() / static_cast<double>(tasks_), usage.ru_maxrss);
    return 0;
  }

  std::vector<Cell> cells;

 private:
  size_t tasks_ = 0;
  std::chrono::steady_clock::time_point start_;
  std::chrono::duration<double, std::nano> elapsed_{};
};

}  // namespace bench
