// Reads and hurries the process's POSIX timers, so that a test need not wait for one.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <vector>

namespace tensan::test {

struct ArmedTimer {
  int id;
  double seconds_left;
  timespec interval;
};

// The soonest comes first.
inline std::vector<ArmedTimer> armed_timers() {
  // Timers are numbered in sequence, so the others come shortly before a new one.
  int newest = 0;
  syscall(SYS_timer_create, CLOCK_MONOTONIC, nullptr, &newest);
  syscall(SYS_timer_delete, newest);
  std::vector<ArmedTimer> timers;
  for (int id = newest - 32; id < newest; ++id) {
    itimerspec left = {};
    syscall(SYS_timer_gettime, id, &left);
    const double seconds = static_cast<double>(left.it_value.tv_sec) +
                           (static_cast<double>(left.it_value.tv_nsec) / 1e9);
    if (seconds > 0) timers.push_back({id, seconds, left.it_interval});
  }
  std::ranges::sort(timers, {}, &ArmedTimer::seconds_left);
  return timers;
}

// Makes the soonest timer expire in a millisecond.
inline void hurry_next_timer() {
  const ArmedTimer next = armed_timers().at(0);
  const itimerspec soon = {.it_interval = next.interval, .it_value = {0, 1'000'000}};
  syscall(SYS_timer_settime, next.id, 0, &soon, nullptr);
}

inline void hang_until_timeout() {
  hurry_next_timer();
  while (syscall(SYS_sched_yield) == 0) {
  }
}

}  // namespace tensan::test
