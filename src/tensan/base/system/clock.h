// Time that only goes forward. Everything here is async-signal-safe.
#pragma once

namespace tensan::internal {

// Sleeps for one round of a polling loop.
void pause_briefly() noexcept;

class Stopwatch {
 public:
  Stopwatch() noexcept;
  double seconds() const noexcept;

 private:
  double start_seconds_;
};

class Deadline {
 public:
  explicit Deadline(double seconds_from_now) noexcept : seconds_(seconds_from_now) {}

  // Rounded up; 0 once it has passed.
  int milliseconds_left() const noexcept;
  bool passed() const noexcept { return milliseconds_left() == 0; }

 private:
  Stopwatch elapsed_;
  double seconds_;
};

}  // namespace tensan::internal
