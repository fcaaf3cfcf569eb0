#pragma once

#include <map>

#include "tensan/findings/symbols.h"

namespace tensan::internal {

// Names for the addresses in some stacks, from libdw and a process-wide cache. If memory runs out,
// or libdw takes longer than report_timeout_ms, names are missing and problem() says so.
class CachedSymbols final : public Symbols {
 public:
  explicit CachedSymbols(std::span<const StackView> stacks) noexcept;

  std::span<const FrameView> at(uintptr_t instruction) const override;
  std::string_view problem() const override { return problem_; }

 private:
  void load(std::span<const StackView> stacks);

  std::map<uintptr_t, std::span<const FrameView>> frames_;
  std::string_view problem_;
};

}  // namespace tensan::internal
