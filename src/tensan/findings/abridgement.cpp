#include "tensan/findings/abridgement.h"

#include <algorithm>
#include "tensan/base/text/scan.h"
#include "tensan/findings/frames.h"

namespace tensan::internal {
namespace {

// A fingerprint uses three frames, after passing over lambdas and repeated names.
constexpr size_t kTellingFrames = 4;

bool is_in_checker(const FrameView& frame) {
  return file_name(frame.module).starts_with("libtensan_checker.");
}

}  // namespace

Abridgement::Abridgement(const StackView& stack, const Symbols& symbols, bool has_script)
    : is_python_(stack.is_python), has_script_(has_script) {
  if (is_python_) {
    kept_at_top_ = kTellingFrames;
    first_own_ = stack.frames.size() - from_own_code(stack.frames).size();
    return;
  }
  const FrameRange frames(stack, symbols);
  size_t wanted = has_script && defers_to_python(frames) ? 1 : kTellingFrames;
  size_t first_own = SIZE_MAX;
  size_t end_of_own = 0;
  for (size_t number = 0; const FrameView& frame : frames) {
    ++number;
    if (wanted > 0) kept_at_top_ = number;
    if (is_runtime(frame)) continue;
    first_own = std::min(first_own, number - 1);
    end_of_own = number;
    if (wanted > 0) --wanted;
  }
  if (stack.trim_runtime && end_of_own > 0) {
    first_own_ = first_own;
    end_of_own_ = end_of_own;
  }
}

bool Abridgement::may_omit(const FrameView& frame, size_t number) const {
  if (is_python_) {
    return number >= kept_at_top_ && is_installed(frame) &&
           (number < first_own_ || number >= first_own_ + kTellingFrames);
  }
  if (is_in_checker(frame) || number + 1 < first_own_ || number >= end_of_own_) return true;
  // Between the user's own frames, such as where std::function calls a task.
  if (end_of_own_ != SIZE_MAX && number > first_own_ && is_runtime(frame) && !is_entry_point(frame))
    return true;
  return has_script_ && number >= kept_at_top_ && (is_in_interpreter(frame) || is_runtime(frame));
}

std::string_view Abridgement::what_is_omitted(size_t number) const {
  if (is_python_) return "installed code";
  return has_script_ && number >= kept_at_top_ ? "the interpreter" : "the runtime";
}

}  // namespace tensan::internal
