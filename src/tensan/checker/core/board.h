// The board: the memory that `tensan run` (the launcher) shares with every process under it.
//
// A process maps it once, when it starts. kLauncherVariable holds "INODE:PATH:SOCKET:SECRET", which
// gives two ways to get the file. PATH is the launcher's descriptor in /proc, which only the same
// user can open. SOCKET names an abstract datagram socket, where the launcher answers SECRET with a
// descriptor. INODE proves that the file is the right one, since the launcher may have gone.
//
// Each process holds a read lock on the file for as long as it has the mapping. That tells the
// launcher whether any process is left.
#pragma once

#include <linux/futex.h>
#include <pthread.h>

#include <array>
#include <atomic>
#include <cstdint>

#include "tensan/checker/core/launches.h"
#include "tensan/checker/core/mailbox.h"
#include "tensan/checker/core/observers.h"
#include "tensan/checker/core/requests.h"
#include "tensan/diag/launcher.h"

namespace tensan::checker {

// One thread's counts for the closing line. The board's last Tally is shared by all threads that
// find the others taken.
struct alignas(64) Tally {
  std::atomic<uint64_t> calls;
  std::atomic<uint64_t> unchecked_calls;
  std::atomic<uint64_t> unknown_extents;
  std::atomic<uint64_t> guarded_blocks;
  std::atomic<uint64_t> unguarded_blocks;
};

// It starts as zeros. The path and the text of the suppressions follow it, each ended by a NUL.
struct Board {
  struct Routine {
    std::atomic<uint64_t> hash;
    std::array<char, 24> name;
  };

  // The kernel clears the owner of a robust mutex when that owner dies.
  bool is_launcher_listening() const {
    return (__atomic_load_n(&held_while_listening.__data.__lock, __ATOMIC_SEQ_CST) &
            FUTEX_TID_MASK) != 0;
  }

  // Set by the launcher.
  pthread_mutex_t held_while_listening;
  internal::LauncherStderr standard_error;
  double timeout_s;
  pid_t launcher_id;
  std::atomic<pid_t> program_id;
  std::atomic<pid_t> launchers_parent;
  std::atomic<uint32_t> rounds;  // Of the launcher's loop. Its signals are handled between them.
  Quits quits;
  Requests requests;

  std::atomic<uint32_t> programs;
  std::atomic<uint32_t> errors;
  std::atomic<uint32_t> warnings;
  // Findings whose messages are held back; see Mailbox::begin_message.
  std::atomic<uint32_t> held_errors;
  std::atomic<uint32_t> held_warnings;
  std::atomic<uint32_t> answers;  // To requests for a hang finding or for stacks.
  std::atomic<uint32_t> unwatched_heaps;
  std::atomic<uint32_t> tallies_taken;
  std::array<Tally, 4096> tallies;
  std::array<Routine, 4096> unchecked_routines;  // A hash set.
  Launches launches;
  Newcomers newcomers;
  StandoffForm standoff;
  Observers observers;
  Mailbox mailbox;
};

}  // namespace tensan::checker
