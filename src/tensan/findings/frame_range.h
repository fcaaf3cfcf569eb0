#pragma once

#include <cstddef>
#include <iterator>

#include "tensan/findings/finding.h"
#include "tensan/findings/symbols.h"

namespace tensan::internal {

// Iterates over the frames of a stack without allocating. Each address gives at least one
// frame, and one more for each call that is inlined there. The stack and the symbols must
// outlive the range.
class FrameRange {
 public:
  class Iterator {
   public:
    // NOLINTBEGIN(readability-identifier-naming): the standard's names.
    using value_type = FrameView;
    using difference_type = ptrdiff_t;
    // NOLINTEND(readability-identifier-naming)

    FrameView operator*() const;
    Iterator& operator++();
    Iterator operator++(int);
    bool operator==(const Iterator&) const = default;

   private:
    friend FrameRange;

    size_t frames_at(size_t index) const;

    const StackView* stack_ = nullptr;
    const Symbols* symbols_ = nullptr;
    size_t index_ = 0;  // Among the stack's addresses, or its frames.
    size_t inline_index_ = 0;
  };

  FrameRange(const StackView& stack, const Symbols& symbols);

  Iterator begin() const { return begin_; }
  Iterator end() const { return end_; }

 private:
  Iterator begin_;
  Iterator end_;
};

}  // namespace tensan::internal
