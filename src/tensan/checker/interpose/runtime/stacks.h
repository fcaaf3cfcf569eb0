// Stacks that are kept in case a report needs them, and the stack of a report itself.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <utility>

#include "tensan/base/system/blocked_call.h"
#include "tensan/checker/core/quick_unwinder.h"
#include "tensan/checker/core/stack_cache.h"
#include "tensan/checker/core/stack_store.h"
#include "tensan/checker/interpose/runtime/interpose.h"
#include "tensan/checker/interpose/runtime/per_thread.h"
#include "tensan/checker/interpose/runtime/python.h"
#include "tensan/diag/report.h"
#include "tensan/diag/unwind/script_stack.h"

namespace tensan::checker {

inline constinit QuickUnwinder quick_unwinder;
inline constinit StackStore kept_stacks;

struct OwnStackCache {
  StackCache* cache = nullptr;  // Null while it is in use, so that a signal handler passes it by.
  bool has_tried_to_map = false;
};
using StackCaches = PerThread<OwnStackCache, Part::kStackCache>;
StackId keep_stack_slowly(CallSite site, size_t depth);

// Keeps this thread's cache from its signal handlers while it exists.
class BorrowedCache {
 public:
  static bool is_available() {
    return StackCaches::own_if_used() != nullptr && StackCaches::own_if_used()->cache != nullptr;
  }

  BorrowedCache() { std::atomic_signal_fence(std::memory_order_seq_cst); }
  BorrowedCache(const BorrowedCache&) = delete;
  BorrowedCache& operator=(const BorrowedCache&) = delete;
  ~BorrowedCache() {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    owner_.cache = cache_;
  }

  StackCache* operator->() const { return cache_; }

 private:
  OwnStackCache& owner_ = *StackCaches::own_if_used();
  StackCache* const cache_ = std::exchange(owner_.cache, nullptr);
};

// Takes no lock, and does not call malloc.
[[gnu::always_inline]] inline StackId keep_stack(const CallSite& site,
                                                 size_t depth = StackStore::kMostFrames) {
  if (!BorrowedCache::is_available()) [[unlikely]]
    return keep_stack_slowly(site, depth);
  return BorrowedCache()->keep(site, depth, quick_unwinder, kept_stacks);
}

// The same if the cache has the stack at hand, and otherwise 0. It makes no call.
[[gnu::always_inline]] inline StackId find_kept_stack(const CallSite& site) {
  return BorrowedCache::is_available()
             ? BorrowedCache()->find_at_once(site, StackStore::kMostFrames)
             : 0;
}

// A stack of one frame. There are few of those, so they stay in the processor's cache.
inline StackId keep_caller(const CallSite& site) {
  return kept_stacks.keep({&site.return_address, 1});
}

// Like keep_stack, with the Python frames too.
[[gnu::always_inline]] inline Origin keep_origin(const CallSite& site) {
  return {keep_stack(site), keep_python_stack(python_thread())};
}

// The stacks of another thread, which was asleep in `call`. They may be cut short, or wrong if the
// thread has woken since.
Origin keep_origin_of(const ThreadRecord& thread, const std::optional<internal::BlockedCall>& call);

// A stack for a report, without this library's own frames, and cut to stack_trace_depth.
internal::Stack program_stack(std::string label, std::span<void* const> addresses);

// program_stack(), followed by the Python frames if there are any.
using Stacks = std::vector<internal::Stack>;
Stacks program_stacks(std::string label, std::span<void* const> addresses,
                      std::span<const internal::FrameView> script);
Stacks program_stacks(std::string label, Origin origin);
void append(Stacks& stacks, const Stacks& more);

// Where a thread was, in native code and in Python.
class CapturedStack {
 public:
  void capture(const CallSite& site);

  std::span<void* const> frames() const { return kept_stacks.frames(native_); }
  std::span<const internal::FrameView> script_frames() const {
    return script_ != nullptr ? script_->frames() : std::span<const internal::FrameView>();
  }
  Stacks labelled(std::string label) const;

 private:
  StackId native_ = 0;
  internal::ScriptStack* script_ = nullptr;  // Made when first needed, and then used again.
};

// Reports the finding with this thread's stack before the others. Returns false if it is
// suppressed. If the return address `caller` is on the stack, the frames inside it are left out.
bool report_here(internal::Finding finding, const void* caller = nullptr);

}  // namespace tensan::checker
