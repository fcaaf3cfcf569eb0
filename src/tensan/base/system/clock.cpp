#include "tensan/base/system/clock.h"

#include <algorithm>
#include <climits>
#include <cmath>
#include <ctime>

namespace tensan::internal {
namespace {

double now_seconds() {
  timespec now = {};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<double>(now.tv_sec) + (static_cast<double>(now.tv_nsec) / 1e9);
}

}  // namespace

void pause_briefly() noexcept {
  constexpr timespec kPause = {.tv_sec = 0, .tv_nsec = 50'000};
  nanosleep(&kPause, nullptr);
}

Stopwatch::Stopwatch() noexcept : start_seconds_(now_seconds()) {}

double Stopwatch::seconds() const noexcept { return now_seconds() - start_seconds_; }

int Deadline::milliseconds_left() const noexcept {
  return static_cast<int>(
      std::clamp<double>(std::ceil((seconds_ - elapsed_.seconds()) * 1e3), 0, INT_MAX));
}

}  // namespace tensan::internal
