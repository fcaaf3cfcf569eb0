// What the benchmarks share.
#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

using Clock = std::chrono::steady_clock;

inline bool all_met = true;

inline const char* verdict(bool met) {
  all_met = all_met && met;
  return met ? "met" : "MISSED";
}

inline double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

template <class Function>
double seconds_for(const Function& function) {
  const Clock::time_point start = Clock::now();
  function();
  return std::chrono::duration<double>(Clock::now() - start).count();
}
