// What every symbolizer gives.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "tensan/diag/unwind/folded_stack.h"

namespace tensan::internal {

// Whatever is unknown is empty.
struct SourceFrame {
  std::string_view function;
  std::string_view file;
  int line = 0;
};

// A stack as it is to be printed.
struct StackView {
  std::string_view label = {};  // Such as "allocated here"; empty for the place of the fault.
  std::span<void* const> addresses = {};
  std::span<const Fold> folds = {};
  uint64_t omitted = 0;         // Outer frames for which there was no room.
  bool skip_machinery = false;  // Whether to start at the first frame that is not tensan's own.
  std::span<const SourceFrame> script = {};  // The thread's Python frames.
};

class Symbols {
 public:
  // The calls inlined at the instruction, innermost first, and then its function. May be empty.
  virtual std::span<const SourceFrame> at(uintptr_t instruction) const = 0;

  // Why some names are missing, or nothing.
  virtual std::string_view problem() const = 0;

 protected:
  ~Symbols() = default;
};

}  // namespace tensan::internal
