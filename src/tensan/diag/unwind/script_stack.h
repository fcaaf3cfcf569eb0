#pragma once

#include <array>
#include <span>

#include "tensan/base/text/writer.h"
#include "tensan/diag/embedding.h"
#include "tensan/findings/finding.h"

namespace tensan::internal {

// A thread's Python frames, innermost first. It is async-signal-safe, and keeps what fits.
class ScriptStack {
 public:
  static constexpr size_t kMaxFrames = 32;

  // Captures the calling thread's frames. There are none outside `tensan run`, or outside Python.
  void capture() {
    clear();
    if (embedding.read_script_stack != nullptr) embedding.read_script_stack(*this);
  }

  void assign(std::span<const FrameView> frames) {
    clear();
    for (const FrameView& frame : frames) add(frame);
  }

  void add(const FrameView& frame) {
    const size_t needed = text_.view().size() + frame.function.size() + frame.file.size();
    if (size_ < frames_.size() && needed <= kTextBytes) {
      frames_[size_++] = {keep(frame.function), keep(frame.file), frame.line};
    }
  }

  std::span<const FrameView> frames() const { return {frames_.data(), size_}; }

 private:
  static constexpr size_t kTextBytes = 4096;

  void clear() {
    size_ = 0;
    text_.clear();
  }

  std::string_view keep(std::string_view text) {
    text_.write(text);
    return text_.view().substr(text_.view().size() - text.size());
  }

  FixedText<kTextBytes> text_;
  std::array<FrameView, kMaxFrames> frames_;
  size_t size_ = 0;
};

}  // namespace tensan::internal
