#include "tensan/findings/frame_range.h"

#include <algorithm>

#include "tensan/base/arch/context.h"
#include "tensan/base/system/module.h"
#include "tensan/findings/frames.h"

namespace tensan::internal {

FrameRange::FrameRange(const StackView& stack, const Symbols& symbols) {
  begin_.stack_ = &stack;
  begin_.symbols_ = &symbols;
  end_ = begin_;
  end_.index_ = stack.addresses.empty() ? stack.frames.size() : stack.addresses.size();
  if (!stack.skip_machinery) return;
  const Iterator first_shown = std::ranges::find_if_not(begin_, end_, is_machinery);
  if (first_shown != end_) begin_ = first_shown;
}

size_t FrameRange::Iterator::frames_at(size_t index) const {
  if (stack_->addresses.empty()) return 1;
  return std::max<size_t>(1, symbols_->at(instruction_before(stack_->addresses[index])).size());
}

FrameView FrameRange::Iterator::operator*() const {
  if (stack_->addresses.empty()) return stack_->frames[index_];
  const uintptr_t instruction = instruction_before(stack_->addresses[index_]);
  const std::span<const FrameView> named = symbols_->at(instruction);
  FrameView frame = named.empty() ? FrameView() : named[inline_index_];
  frame.instruction = instruction;
  if (const std::optional<ModulePlace> module = find_module(instruction)) {
    frame.module = module->path;
    frame.offset = module->offset;
  }
  const auto fold = std::ranges::find(stack_->folds, index_ + 1, &Fold::end);
  if (fold != stack_->folds.end() && inline_index_ + 1 == frames_at(index_)) {
    for (size_t i = fold->end - fold->length; i < fold->end; ++i)
      frame.repeated_frames += frames_at(i);
    frame.repeats = fold->times;
  }
  return frame;
}

FrameRange::Iterator& FrameRange::Iterator::operator++() {
  if (++inline_index_ == frames_at(index_)) {
    inline_index_ = 0;
    ++index_;
  }
  return *this;
}

FrameRange::Iterator FrameRange::Iterator::operator++(int) {
  const Iterator before = *this;
  ++*this;
  return before;
}

}  // namespace tensan::internal
