// Stacks that are kept in case a report needs them, and the stack of a report itself.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "tensan/diag/finding.h"
#include "tensan/diag/unwind/script_stack.h"
#include "tensan/preload/support/interpose.h"

namespace tensan::preload {

// Equal stacks are kept once. 0 is for none, which is also what a full store gives.
using StackId = uint32_t;
inline constexpr int kStackIdBits = 18;
inline constexpr size_t kMostKeptFrames = 16;

// Takes no lock, and does not call malloc.
StackId keep_stack(const Frame* frame, size_t depth = kMostKeptFrames);
std::span<void* const> kept_frames(StackId id);

// Without this library's own frames, and no more than stack_trace_depth.
StackTrace program_frames(std::span<void* const> addresses);

// Where a thread was, in native code and in Python.
class Origin {
 public:
  void capture(const Frame* frame);

  std::span<void* const> frames() const { return kept_frames(native_); }
  internal::LabelledStack labelled(std::string label) const;

 private:
  StackId native_ = 0;
  internal::ScriptStack* script_ = nullptr;  // Made when first needed, and then used again.
};

// Reports the finding with this thread's stack before the others. Returns false if it is
// suppressed. If the return address `caller` is on the stack, the frames inside it are left out.
bool report_here(internal::Finding finding, const void* caller = nullptr);

}  // namespace tensan::preload
