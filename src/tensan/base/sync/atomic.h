#pragma once

#include <atomic>

#include "tensan/base/build.h"

// Null except in a test that chooses which thread runs next (tests/schedule).
extern "C" [[gnu::weak]] void tensan_before_atomic_step();

namespace tensan::internal {

// A std::atomic for threads that coordinate without a lock. In a checked build, a test can switch
// to another thread before each operation.
template <class T>
class Atomic {
 public:
  using Order = std::memory_order;

  constexpr Atomic() = default;
  constexpr explicit Atomic(T value) : value_(value) {}

  T load(Order order = Order::seq_cst) const noexcept { return step(value_).load(order); }
  void store(T value, Order order = Order::seq_cst) noexcept { step(value_).store(value, order); }
  T fetch_add(T amount, Order order) noexcept { return step(value_).fetch_add(amount, order); }
  T fetch_sub(T amount, Order order) noexcept { return step(value_).fetch_sub(amount, order); }
  bool compare_exchange(T& expected, T desired, Order order) noexcept {
    return step(value_).compare_exchange_strong(expected, desired, order);
  }

 private:
  static auto& step(auto& value) noexcept {
    if (kChecked && tensan_before_atomic_step != nullptr) tensan_before_atomic_step();
    return value;
  }

  std::atomic<T> value_{};
};

}  // namespace tensan::internal
