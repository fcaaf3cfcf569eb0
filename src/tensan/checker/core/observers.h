// An observer is a program under `tensan run` that shows findings itself, as pytest does.
//
// The launcher does not print the findings of an observer's process, nor of the processes that it
// starts. It appends them to a file, the journal, which the observer reads. The observer then
// settles each one. The launcher prints whatever is unsettled at the end, so a finding survives its
// observer's crash.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace tensan::checker {

// Holds the ID of the observer that a new program is under.
inline constexpr const char* kObserverVariable = "TENSAN_OBSERVER";

// The first byte of a message on Channel::kObserver.
enum class Notice : char {
  kStep = 's',     // Then the name of what the observer is about to run, such as a test.
  kShown = 'h',    // Then a finding's number. The finding counts, but need not be printed.
  kExcused = 'x',  // Then a finding's number. It was expected, and does not count.
};

// Part of the board. It starts as zeros.
struct Observers {
  struct Slot {
    std::atomic<uint32_t> steps;
    std::atomic<uint64_t> read_bytes;  // Of the journal.
  };

  // IDs start at 1. An observer's slot is reused once this many more have started.
  static constexpr size_t kSlots = 4096;
  Slot& slot(uint32_t id) { return slots[id % kSlots]; }

  std::atomic<uint32_t> count;
  std::atomic<uint32_t> excused;
  std::array<char, 64> journal_path;
  std::atomic<uint64_t> journal_start;  // Everything before it has been settled and discarded.
  std::atomic<uint64_t> journal_end;
  std::array<Slot, kSlots> slots;
};

}  // namespace tensan::checker
