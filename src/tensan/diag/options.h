// Run-time options, normally from TENSAN_OPTIONS=key=value:key=value.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tensan {

enum class EngineKind : uint8_t {
  kThreaded,  // Tasks run on a pool of workers.
  kNaive,     // Tasks run one at a time, on the thread that pushes them.
  kShuffle,   // As naive, but in a legal order chosen from `seed`, mostly inside waits.
  kAudit,     // As naive, and each task's accesses are checked against its declarations.
};

enum class ParallelKind : uint8_t { kEngine, kOpenMp };

// How `tensan run` watches the heap.
enum class HeapMode : uint8_t {
  kCanary,  // A pattern follows each block, and is checked later.
  kGuard,   // An inaccessible page follows each block, and freed blocks are inaccessible.
  kOff,     // Blocks are as the allocator makes them.
};

enum class Toggle : uint8_t { kAuto, kOff, kOn };

// One field for each key; options.def describes them.
struct Options {
#define TENSAN_OPTION(type, name, default_value, minimum, maximum, help) type name = default_value;
#include "tensan/diag/options.def"
#undef TENSAN_OPTION
};

// Applies `text` over `base`. A value that has a colon goes in single or double quotes.
// Throws Error for an unknown key or a bad value.
Options parse_options(std::string_view text, Options base = {});

// The process's options. TENSAN_OPTIONS is read once, at the first call; if it is invalid, the
// process ends with a message and status 2.
const Options& options() noexcept;

}  // namespace tensan
