#include "tensan/report/operators.h"

#include "tensan/report/finding.h"

namespace tensan::reporting {
namespace {

constexpr std::string_view kTaskMark = "task '";

// "svd" for "svd(a=float32(2, 3))".
std::string_view name_in_call(std::string_view call) {
  const std::string_view name = take_while(call, is_word_part);
  return call.starts_with('(') ? name : std::string_view();
}

// "svd" for "tensan check svd --case float32:0:".
std::string_view name_in_replay(std::string_view command) {
  if (!has_any(command, {" --case ", " --cases "})) return {};
  command = before(command, " --case");
  return take_last_while(command, is_word_part);
}

// The audit's messages end with the call, or start with "the generator of NAME".
std::string_view name_in_message(std::string_view message) {
  if (skip(message, "the generator of ")) return take_while(message, is_word_part);
  constexpr std::string_view kMark = "\n  in ";
  const size_t place = message.rfind(kMark);
  return place == message.npos ? "" : name_in_call(message.substr(place + kMark.size()));
}

// The operator whose task the stacks name. Empty if they disagree: a race between two operators
// belongs to neither.
std::string name_in_stacks(const Finding& finding) {
  std::string name;
  const auto agrees = [&](std::string_view text) {
    if (!text.starts_with(kTaskMark)) return true;
    const std::string other = operator_of_task(text);
    if (name.empty()) name = other;
    return may_be_same_operator(name, other);
  };
  for (const Stack& stack : finding.stacks) {
    if (!agrees(stack.label) || !std::ranges::all_of(stack.frames, agrees, &Frame::function))
      return {};
  }
  return !name.empty() && is_in_operator(finding) ? name : "";
}

}  // namespace

std::string operator_of(const Finding& finding) {
  std::string_view name = name_in_call(finding.call);
  if (name.empty() && finding.tool == kTensan) name = name_in_message(finding.message);
  for (const std::string& command : finding.replay) {
    if (name.empty()) name = name_in_replay(command);
  }
  if (name.empty()) name = finding.operator_name;
  return name.empty() ? name_in_stacks(finding) : std::string(name);
}

bool is_in_operator(const Finding& finding) {
  const auto runs_kernels = [](const Frame& frame) {
    return has_any(frame.function, {"tensan::internal::run_kernel",
                                    "tensan::OpCall::", "tensan::internal::Subject::"}) ||
           role_of(frame.file) == SourceRole::kRunsKernels;
  };
  return std::ranges::any_of(finding.stacks, [&](const Stack& stack) {
    return std::ranges::any_of(stack.frames, runs_kernels);
  });
}

std::string operator_of_task(std::string_view text) {
  return skip(text, kTaskMark) ? clipped(take_while(text, is_word_part)) : "";
}

}  // namespace tensan::reporting
