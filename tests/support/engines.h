#pragma once

#include <gtest/gtest.h>

#include <atomic>
#include <string>
#include <thread>
#include <vector>

#include "tensan/engine/engine.h"
#include "tests/support/eventually.h"

namespace tensan::test {

// Option strings that cover every scheduler, and those again with each back end of parallel_for.
std::vector<std::string> schedulers();
std::vector<std::string> schedulers_and_back_ends();

std::string options_as_name(const testing::TestParamInfo<std::string>& info);

// Runs each case on a fresh engine, made from the parameter and current for the test's thread.
class EngineTest : public testing::TestWithParam<std::string> {
 protected:
  Engine engine{parse_options(GetParam())};

 private:
  EngineScope scope_{engine};
};

// Starts an asynchronous task, which must be ready to run, and returns its handle.
Completion push_held(Engine& engine, const TaskSpec& spec);

// A meeting point that threads can pass only if they are there at the same time.
class Rendezvous {
 public:
  explicit Rendezvous(int parties) : parties_(parties) {}

  bool meet() {
    ++arrived_;
    return eventually([&] { return arrived_ >= parties_; });
  }

 private:
  const int parties_;
  std::atomic<int> arrived_{0};
};

}  // namespace tensan::test

#define TENSAN_TEST_ON(suite, option_strings)                          \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::ValuesIn(option_strings), \
                           ::tensan::test::options_as_name)
