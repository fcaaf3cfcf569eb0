#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "tensan/findings/finding.h"

namespace tensan::internal {

// Maps addresses in this process to names. The base class knows no names; each symbolizer
// derives from it.
class Symbols {
 public:
  virtual ~Symbols() = default;

  // The function, file and line of each call that is inlined at the instruction, innermost first,
  // and then of its function.
  virtual std::span<const FrameView> at(uintptr_t /*instruction*/) const { return {}; }

  // Why some names are missing. Empty if there was no problem.
  virtual std::string_view problem() const { return {}; }
};

}  // namespace tensan::internal
