// Stacks that are kept in case a report needs them, and the stack of a report itself.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "tensan/checker/core/quick_unwinder.h"
#include "tensan/checker/core/stack_store.h"
#include "tensan/checker/interpose/runtime/interpose.h"
#include "tensan/diag/report.h"
#include "tensan/diag/unwind/script_stack.h"

namespace tensan::checker {

inline constinit QuickUnwinder quick_unwinder;
inline constinit StackStore kept_stacks;

// Takes no lock, and does not call malloc.
StackId keep_stack(const CallSite& site, size_t depth = StackStore::kMostFrames);

// A stack for a report, without this library's own frames, and cut to stack_trace_depth.
internal::Stack program_stack(std::string label, std::span<void* const> addresses);

// program_stack(), followed by the Python frames if there are any.
using Stacks = std::vector<internal::Stack>;
Stacks program_stacks(std::string label, std::span<void* const> addresses,
                      std::span<const internal::FrameView> script);
void append(Stacks& stacks, const Stacks& more);

// Where a thread was, in native code and in Python.
class CapturedStack {
 public:
  void capture(const CallSite& site);

  std::span<void* const> frames() const { return kept_stacks.frames(native_); }
  Stacks labelled(std::string label) const;

 private:
  StackId native_ = 0;
  internal::ScriptStack* script_ = nullptr;  // Made when first needed, and then used again.
};

// Reports the finding with this thread's stack before the others. Returns false if it is
// suppressed. If the return address `caller` is on the stack, the frames inside it are left out.
bool report_here(internal::Finding finding, const void* caller = nullptr);

}  // namespace tensan::checker
