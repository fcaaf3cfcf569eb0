// Measures the diagnostics against their targets. Each ratio is the median of kRounds, in each of
// which tensan and its peer take turns.

#define BACKWARD_HAS_DW 1
#define UNW_LOCAL_ONLY

#include <fmt/format.h>
#include <libunwind.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <backward.hpp>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include "measure.h"
#include "tensan/diag/crash_handler.h"
#include "tensan/diag/error.h"

namespace {

constexpr int kRounds = 21;
constexpr int kFrames = 32;

template <class T>
void keep(const T& value) {
  asm volatile("" : : "r"(&value) : "memory");
}

// A different function at each depth, as in a real program.
template <int kDepth>
[[gnu::noinline]] void descend(void (*body)()) {
  if constexpr (kDepth == 0) {
    body();
  } else {
    descend<kDepth - 1>(body);
  }
  keep(body);
}

template <class Ours, class Theirs>
void compare(const char* what, const char* peer, double target, int calls, const Ours& ours,
             const Theirs& theirs) {
  const auto microseconds = [&](const auto& function) {
    return 1e6 / calls * seconds_for([&] {
             for (int i = 0; i < calls; ++i) function();
           });
  };
  std::vector<double> our_times;
  std::vector<double> their_times;
  std::vector<double> ratios;
  for (int round = 0; round < kRounds; ++round) {
    our_times.push_back(microseconds(ours));
    their_times.push_back(microseconds(theirs));
    ratios.push_back(our_times.back() / their_times.back());
  }
  fmt::print("{}: {:.3f} us; {}: {:.3f} us. Ratio {:.3g}, target {}. {}\n", what, median(our_times),
             peer, median(their_times), median(ratios), target, verdict(median(ratios) <= target));
}

void measure_capture() {
  compare(
      "Capturing 32 frames", "unw_backtrace", 1.2, 50'000,
      [] { keep(tensan::StackTrace::capture()); },
      [] {
        std::array<void*, kFrames> frames;
        keep(unw_backtrace(frames.data(), kFrames));
      });
}

template <class Exception>
[[gnu::noinline]] void throw_one() {
  throw Exception("expected 3 elements, but got 4");
}

// Caught one frame up, where a plain throw is at its cheapest.
template <class Exception>
void throw_and_catch() {
  try {
    throw_one<Exception>();
  } catch (const Exception& error) {
    keep(error);
  }
}

void measure_throw() {
  compare("Throwing an Error with 32 frames", "std::runtime_error", 2, 10'000,
          throw_and_catch<tensan::Error>, throw_and_catch<std::runtime_error>);
}

void measure_symbolizing() {
  const tensan::StackTrace ours = tensan::StackTrace::capture();
  backward::StackTrace theirs;
  theirs.load_here(kFrames);
  backward::TraceResolver resolver;  // Kept, so that it too reads the debug information only once.
  const auto resolve = [&] {
    resolver.load_stacktrace(theirs);
    for (size_t i = 0; i < theirs.size(); ++i) keep(resolver.resolve(theirs[i]));
  };
  const double first_seconds = seconds_for([&] { keep(ours.to_string()); });
  fmt::print("Symbolizing 32 frames for the first time: {:.1f} ms; backward-cpp: {:.1f} ms.\n",
             1e3 * first_seconds, 1e3 * seconds_for(resolve));
  compare(
      "Symbolizing them again", "backward-cpp", 1, 20, [&] { keep(ours.to_string()); }, resolve);
}

[[gnu::noinline]] void recurse() {
  if (const volatile bool again = true; again) recurse();
  asm volatile("");
}

// Times the span from the fork until the process is dead.
void measure_crash(const char* what, void (*crash)()) {
  std::vector<double> seconds;
  for (int round = 0; round < kRounds; ++round) {
    seconds.push_back(seconds_for([&] {
      if (fork() == 0) {
        if (std::freopen("/dev/null", "w", stderr) == nullptr) _exit(1);
        tensan::install_crash_handler();
        descend<kFrames>(crash);
      }
      wait(nullptr);
    }));
  }
  const double slowest = std::ranges::max(seconds);
  fmt::print("{}: {:.2f} s, and at worst {:.2f} s. Target 2 s. {}\n", what, median(seconds),
             slowest, verdict(slowest <= 2));
}

}  // namespace

int main() {  // NOLINT(bugprone-exception-escape)
  descend<kFrames>(measure_capture);
  descend<kFrames>(measure_throw);
  descend<kFrames>(measure_symbolizing);
  measure_crash("A crash report", std::abort);
  measure_crash("A report of the main stack filled with the smallest frames", recurse);
  return all_met ? 0 : 1;
}
