#pragma once

#include <array>
#include <span>

#include "tensan/findings/finding.h"

namespace tensan::internal {

// The stacks of a FindingView, in a fixed space. It leaves out those that are empty or do not fit,
// so every stack that is printed has a frame.
template <size_t kCapacity>
class StackList {
 public:
  // `script` is the same thread's Python frames.
  void add(const StackView& stack, std::span<const FrameView> script = {}) {
    if ((stack.addresses.empty() && stack.frames.empty()) || size_ == kCapacity) return;
    stacks_[size_++] = stack;
    add({.label = stack.label, .frames = script, .is_python = true});
  }

  void clear() { size_ = 0; }
  std::span<const StackView> all() const { return {stacks_.data(), size_}; }

 private:
  std::array<StackView, kCapacity> stacks_;
  size_t size_ = 0;
};

}  // namespace tensan::internal
