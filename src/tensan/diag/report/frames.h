// The frames of a stack, as every form of report sees them.
#pragma once

#include <optional>

#include "tensan/diag/symbols/module.h"
#include "tensan/diag/symbols/symbols.h"

namespace tensan::internal {

struct Frame {
  uintptr_t instruction = 0;
  SourceFrame source = {};
  std::optional<ModulePlace> module = {};

  // This frame and the `repeated_frames - 1` before it occur `repeats` more times.
  size_t repeated_frames = 0;
  uint64_t repeats = 0;
};

// Gives at least one frame for each address, and one more for each call inlined there.
class FrameReader {
 public:
  FrameReader(const StackView& stack, const Symbols& symbols);

  std::optional<Frame> next();

 private:
  void skip_machinery();
  size_t count_frames(std::span<void* const> addresses) const;

  const StackView stack_;
  const Symbols& symbols_;
  size_t address_index_ = 0;
  size_t inline_index_ = 0;
};

// The first frame that is not part of a language or sanitizer runtime, or else the very first.
// Where that has no source to show, the Python line that led to it.
std::optional<Frame> find_culprit(std::span<const StackView> stacks, const Symbols& symbols);

}  // namespace tensan::internal
