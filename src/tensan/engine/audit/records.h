// What the `audit` scheduler keeps for each task and variable. These records are never reused:
// their addresses are TSan synchronisation tokens, and TSan forgets a token only when it is freed.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "tensan/diag/stack_trace.h"
#include "tensan/engine/tasks/task.h"

namespace tensan::internal {

enum class Permission : uint8_t { kNone, kRead, kWrite };

// Names one run of a task on an executor. Tickets count from 1.
struct Turn {
  size_t executor = 0;
  uint64_t ticket = 0;
};

struct TaskAudit {
  uint64_t parent = 0;     // The sequence of the task that pushed it, or 0.
  std::thread::id pusher;  // The host thread that pushed it, or its outermost ancestor.
  std::atomic<bool> pusher_had_completion = false;
  alignas(8) char pushed_token = 0;
};

struct VarAudit {
  std::string description;
  StackTrace created_at;
  std::span<std::byte> memory;
  bool owns_pages = false;

  // For the MemoryGuard.
  std::thread::id creator;                    // Set only if the variable was made outside any task.
  Permission protection = Permission::kNone;  // What the pages allow now.
  size_t open_index = 0;  // Its index in PageTable::open_, while its pages allow any access.
  int async_readers = 0;  // Tasks that await their completions.
  int async_writers = 0;

  // For PendingTasks: the sequences of its latest writer, or 0, and of the readers since.
  uint64_t writer = 0;
  std::vector<uint64_t> readers;

  // For the Auditor.
  Turn last_writer;
  Turn last_reader;
  alignas(8) char written_token = 0;
  alignas(8) char read_token = 0;
};

inline size_t checksum(const VarAudit& var) {
  return std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(var.memory.data()), var.memory.size()});
}

}  // namespace tensan::internal
