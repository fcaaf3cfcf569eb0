#pragma once

#include <atomic>
#include <functional>
#include <vector>

#include "tests/support/eventually.h"
#include "tests/support/seeds.h"

namespace tensan::test {

// Runs the steps one after another, each on a thread of its own. TSan sees no order between them
// except what their own locks give, so it reports a missing lock on every run.
inline void in_turn(const std::vector<std::function<void()>>& steps) {
  std::atomic<size_t> turn = 0;
  on_threads(steps.size(), [&](size_t own) {
    EXPECT_TRUE(eventually([&] { return turn.load(std::memory_order_relaxed) == own; }));
    steps[own]();
    turn.store(own + 1, std::memory_order_relaxed);
  });
}

}  // namespace tensan::test
