// The memory that `tensan run` shares with every process under it.
#pragma once

#include <array>
#include <atomic>
#include <csignal>
#include <cstdint>

namespace tensan::preload {

// Holds "INODE:PATH" of the board. The path is one of the launcher's descriptors in /proc, and
// the inode tells whether it still is.
inline constexpr const char* kBoardVariable = "TENSAN_RUN";

// Asks a process for its `hang` finding.
inline int timeout_signal() { return SIGRTMAX - 6; }

// The last one is shared by every thread that finds the others taken.
struct alignas(64) Tally {
  std::atomic<uint64_t> calls;
  std::atomic<uint64_t> unknown_extents;
};

// It starts as zeros.
struct Board {
  struct Channel {
    std::array<char, 64> path;
    uint64_t inode;
  };
  struct Import {
    std::atomic<uint64_t> hash;
    std::array<char, 24> name;
  };

  // From the launcher.
  std::array<Channel, 2> channels;  // By internal::Channel.
  bool has_terminal;
  double timeout_s;

  std::atomic<uint32_t> programs;
  std::atomic<uint32_t> errors;
  std::atomic<uint32_t> warnings;
  std::atomic<uint32_t> hang_reports;
  std::atomic<uint32_t> report_turns;
  std::atomic<uint32_t> tallies_taken;
  std::array<Tally, 4096> tallies;
  std::array<Import, 4096> imports_without_contract;  // A hash set.
};

}  // namespace tensan::preload
