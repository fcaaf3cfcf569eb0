// How much of a stack is kept for a heap block.
//
// Start-up code has very many stacks, each of which is used once. Importing one large framework
// would fill the store, so such code gets only enough frames to reach the caller of operator new.
#pragma once

#include <cstddef>

#include "tensan/checker/core/block_map.h"
#include "tensan/checker/interpose/runtime/constructors.h"
#include "tensan/checker/interpose/runtime/stacks.h"

namespace tensan::checker {

inline constexpr size_t kLeastFrames = 2;

// The line of Python that this thread last allocated for, and how many stacks were known before it.
struct PythonLine {
  StackId script = 0;
  size_t earlier_stacks = 0;
};
inline constinit thread_local PythonLine current_line;

// In Python most blocks are small, and the Python stack says more than the native one.
[[gnu::always_inline]] inline size_t frames_for_small_block(const CallSite& site) {
  constexpr size_t kMostStacksForOneLine = 2048;
  const bool is_starting_up =
      is_in_constructors(site) ||
      (current_line.script != 0 &&
       kept_stacks.size() - current_line.earlier_stacks > kMostStacksForOneLine);
  return is_starting_up ? kLeastFrames : StackStore::kMostFrames / 2;
}

// Beyond a few frames, the interpreter's own stacks differ only in how deeply it has recursed.
inline size_t frames_for_large_block(const CallSite& site) {
  if (is_in_constructors(site)) return kLeastFrames;
  return StackStore::kMostFrames / (is_in_interpreter(site.return_address) ? 2 : 1);
}

// What origin_for_block() would give, if that is a native stack which can be had at once. Or 0.
[[gnu::always_inline]] inline StackId known_native_stack(const CallSite& site) {
  return has_python() || may_be_in_constructors ? 0 : find_kept_stack(site);
}

[[gnu::always_inline]] inline Origin origin_for_block(const CallSite& site, size_t size_bytes) {
  if (!has_python())
    return {keep_stack(site, is_in_constructors(site) ? kLeastFrames : StackStore::kMostFrames)};
  const StackId script = keep_python_stack(python_thread());
  if (script != current_line.script) current_line = {script, kept_stacks.size()};
  const size_t frames = size_bytes < BlockMap::kSmallBytes ? frames_for_small_block(site)
                                                           : frames_for_large_block(site);
  return {keep_stack(site, frames), script};
}

}  // namespace tensan::checker
