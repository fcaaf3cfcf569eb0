#pragma once

#include <chrono>
#include <thread>

namespace tensan::test {

// Polls until `condition` holds. The limit is reached only when a test is failing.
template <class Condition>
bool eventually(const Condition& condition) {
  const auto limit = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > limit) return false;
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  return true;
}

}  // namespace tensan::test
