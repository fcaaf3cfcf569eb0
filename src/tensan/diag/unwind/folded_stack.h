#pragma once

#include <ucontext.h>

#include <array>
#include <cstdint>
#include <span>
#include "tensan/findings/finding.h"

namespace tensan::internal {

// A stack trace of any depth in a fixed space: recursion is folded into a cycle and a count. It is
// async-signal-safe, and an abandoned walk keeps the frames that it had found.
class FoldedStack {
 public:
  static constexpr size_t kMaxFrames = 128;

  // The space taken by all the frames that have one return address.
  struct Usage {
    void* address = nullptr;
    uint64_t bytes = 0;
    uint64_t frames = 0;
  };

  // Adds the interrupted code's stack. Call it from the signal's handler.
  void walk_from_signal(const ucontext_t& context);

  // Adds this thread's stack, from the frame that `return_address` leads to.
  void walk_from(void* return_address);

  // Innermost first. `sp` is 0 if unknown.
  void add(void* return_address, uintptr_t sp);

  std::span<void* const> frames() const { return {frames_.data(), frame_count_}; }
  std::span<const Fold> folds() const { return {folds_.data(), fold_count_}; }
  uint64_t omitted() const { return omitted_ + matched_; }
  Usage largest() const;

  StackView view(std::string_view label = {}) const {
    return {.label = label, .addresses = frames(), .folds = folds(), .omitted = omitted()};
  }

 private:
  void walk_beyond(uintptr_t pc);
  void account(void* return_address, uintptr_t sp);
  bool extend_fold(void* return_address);
  void store(void* return_address);
  void start_fold();

  std::array<void*, kMaxFrames> frames_ = {};
  size_t frame_count_ = 0;
  uint64_t omitted_ = 0;

  std::array<Fold, 16> folds_ = {};
  size_t fold_count_ = 0;
  bool folding_ = false;
  size_t matched_ = 0;  // How many frames of the last fold's next repetition have been seen.

  std::array<Usage, 48> usages_ = {};
  void* previous_address_ = nullptr;
  uintptr_t previous_sp_ = 0;
};

}  // namespace tensan::internal
