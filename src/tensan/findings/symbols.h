#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "tensan/findings/finding.h"

namespace tensan::internal {

// The names for some addresses of this process. This class itself knows none; each symbolizer
// derives from it.
class Symbols {
 public:
  virtual ~Symbols() = default;

  // The function, file and line of each call that is inlined at the instruction, innermost first,
  // and then of its function.
  virtual std::span<const FrameView> at(uintptr_t /*instruction*/) const { return {}; }

  // Why some names are missing, or nothing.
  virtual std::string_view problem() const { return {}; }
};

}  // namespace tensan::internal
