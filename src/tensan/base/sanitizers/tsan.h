// Controls what ThreadSanitizer takes to be ordered. In other builds all of this does nothing.
//
// Any lock or counter that two tasks share orders them as far as TSan can tell, and so hides a race
// between them. While an audit engine exists, the library hides its own.
#pragma once

#include <cstddef>
#include <cstdint>

#include "tensan/base/build.h"

namespace tensan::internal {

// Everything before a release of `token` is ordered before whatever follows a later acquire of it.
// Both work inside a HiddenFromTsan.
void tsan_release(const void* token);
void tsan_acquire(const void* token);

// Tells TSan of an access by code that is not instrumented.
void tsan_note_access(const void* start, size_t size_bytes, bool is_write);

// TSan's shadow call stack holds 65,536 frames for each thread, so a deep recursion faults inside
// TSan before the real stack is full. No instrumented function can then be called until
// free_tsan_frames() has popped some.
bool is_tsan_out_of_frames(uintptr_t faulting_instruction);
void free_tsan_frames();

// While any TsanAudit exists, the library hides its own synchronisation from TSan.
class TsanAudit {
 public:
  TsanAudit();
  TsanAudit(const TsanAudit&) = delete;
  TsanAudit& operator=(const TsanAudit&) = delete;
  ~TsanAudit();

  static bool active() { return kTsan && exists(); }

 private:
  static bool exists();
};

// Sets whether TSan ignores this thread's synchronisation and accesses. Returns the old setting.
bool set_hidden_from_tsan(bool hidden);

template <bool kHidden>
class TsanVisibility {
 public:
  explicit TsanVisibility(bool apply = true) : applied_(kTsan && apply) {
    if (applied_) was_hidden_ = set_hidden_from_tsan(kHidden);
  }
  TsanVisibility(const TsanVisibility&) = delete;
  TsanVisibility& operator=(const TsanVisibility&) = delete;
  ~TsanVisibility() {
    if (applied_) set_hidden_from_tsan(was_hidden_);
  }

 private:
  const bool applied_;
  bool was_hidden_ = false;
};

// Scope guards. Data guarded by a lock that is hidden from TSan must be accessed only
// in hidden scopes.
using HiddenFromTsan = TsanVisibility<true>;
using ShownToTsan = TsanVisibility<false>;

}  // namespace tensan::internal
