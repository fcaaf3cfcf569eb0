#pragma once

#include <cstddef>

#include "tensan/findings/frame_range.h"

namespace tensan::internal {

// Chooses the frames that a text report leaves out: the interpreter's, where the Python stack says
// the same, long runs of installed Python code, and runtime frames that tell nothing. It keeps
// every frame that `tensan report` tells faults apart by, so a finding has the same fingerprint in
// text as in JSON.
class Abridgement {
 public:
  // `has_script` is whether a Python stack follows this one.
  Abridgement(const StackView& stack, const Symbols& symbols, bool has_script);

  // `number` is the frame's place in the stack.
  bool may_omit(const FrameView& frame, size_t number) const;

  // Describes the frames that are left out from that place on.
  std::string_view what_is_omitted(size_t number) const;

 private:
  bool is_python_;
  bool has_script_;
  size_t kept_at_top_ = 0;
  // The frames of the user's own code in a Python stack, or of any but the runtime in a thread's.
  size_t first_own_ = 0;
  size_t end_of_own_ = SIZE_MAX;
};

}  // namespace tensan::internal
