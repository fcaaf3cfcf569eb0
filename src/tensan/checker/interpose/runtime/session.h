// The checker's options, and this process's counts for the closing line (the summary that
// `tensan run` prints last).
#pragma once

#include <string_view>

#include "tensan/checker/interpose/runtime/launcher.h"
#include "tensan/diag/options.h"

namespace tensan::checker {

// Everything is on until the options have been read.
struct Checks {
  bool blas = true;
  bool fork = true;
  bool openmp = true;
  bool env = true;
  bool crashes = true;
  bool hangs = true;
  HeapMode heap = HeapMode::kCanary;
};
inline constinit Checks checks;

// Reads the options and joins the launcher, once. Other libraries' constructors run before ours, so
// any code that may report calls this first.
void start_session();
bool has_session();

// Call it first thing in a forked child.
void continue_session_in_child();

// Has the launcher watch this process for hangs. Call it again when Python has been found.
void announce_process();

// False in a child that was made without our seeing it, as by vfork.
bool is_known_process();

// Adds to this thread's counts for the closing line. A forked child must reset it, to get
// its own Tally.
class TallyKeeper {
 public:
  void add(std::atomic<uint64_t> Tally::* counter, uint64_t count) {
    if (tally_ == nullptr) [[unlikely]]
      take();
    std::atomic<uint64_t>& total = tally_->*counter;
    is_shared_
        ? void(total += count)
        : total.store(total.load(std::memory_order_relaxed) + count, std::memory_order_relaxed);
  }

 private:
  [[gnu::noinline]] void take();

  Tally* tally_ = nullptr;
  bool is_shared_ = false;
};
inline constinit thread_local TallyKeeper tally;

// For the closing line, which names the routines whose calls it counts as unchecked.
void note_unchecked_routine(std::string_view name);

}  // namespace tensan::checker
