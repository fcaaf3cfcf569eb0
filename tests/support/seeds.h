// Helpers for property tests.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <thread>
#include <vector>

#include "tensan/base/random.h"

namespace tensan::test {

using internal::Random;

// Calls `check(random)` once for each seed, until one fails. A failure names its seed.
template <class Check>
void for_each_seed(uint64_t seeds, const Check& check) {
  for (uint64_t seed = 0; seed < seeds && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    Random random(seed);
    check(random);
  }
}

// Calls `work(number)` on that many threads at once.
template <class Work>
void on_threads(size_t count, const Work& work) {
  std::vector<std::jthread> threads;
  for (size_t number = 0; number < count; ++number) threads.emplace_back(work, number);
}

}  // namespace tensan::test
