#include "tensan/diag/report/frames.h"

#include <algorithm>
#include <array>

#include "tensan/diag/unwind/machine.h"

namespace tensan::internal {
namespace {

bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](auto part) { return text.find(part) != text.npos; });
}

bool is_runtime_function(const SourceFrame& frame) {
  constexpr std::array kPrefixes = {"__asan",        "__tsan",         "__sanitizer",
                                    "__interceptor", "___interceptor", "__clang_call_terminate"};
  return contains_any(frame.file, {"/include/c++/"}) ||
         std::ranges::any_of(kPrefixes,
                             [&](auto each) { return frame.function.starts_with(each); });
}

// Whether the frame is part of the machinery that noticed a fault, not of the code at fault.
bool is_machinery(const SourceFrame& frame) {
  return is_runtime_function(frame) ||
         contains_any(frame.file, {"src/tensan/diag/", "src/tensan/engine/", "src/tensan/tensor/",
                                   "src/tensan/lapack/", "include/tensan/"});
}

bool is_runtime(const Frame& frame) {
  // A sanitizer's interceptor is in the program itself, under the name of what it intercepts.
  const bool raises = frame.source.function == "abort" || frame.source.function == "raise";
  return !frame.module || raises || is_runtime_function(frame.source) ||
         contains_any(frame.module->path,
                      {"/libc.so", "/libstdc++.so", "/libgcc_s.so", "/libtensan_checker.so"});
}

// Not the interpreter's, or an installed package's.
bool is_installed(std::string_view path) {
  return path.starts_with('<') ||
         contains_any(path, {"/lib/python", "/lib64/python", "/bin/python", "/libpython"});
}

bool has_own_source(const Frame& frame) {
  return !frame.source.file.empty() && !is_installed(frame.module->path);
}

Frame script_culprit(std::span<const SourceFrame> script) {
  const auto own = std::ranges::find_if_not(script, is_installed, &SourceFrame::file);
  return {.source = own != script.end() ? *own : script.front()};
}

}  // namespace

FrameReader::FrameReader(const StackView& stack, const Symbols& symbols)
    : stack_(stack), symbols_(symbols) {
  if (stack.skip_machinery) skip_machinery();
}

void FrameReader::skip_machinery() {
  for (size_t i = 0; i < stack_.addresses.size(); ++i) {
    const auto sources = symbols_.at(instruction_before(stack_.addresses[i]));
    const auto culprit = std::ranges::find_if_not(sources, is_machinery);
    if (!sources.empty() && culprit == sources.end()) continue;
    address_index_ = i;
    inline_index_ = static_cast<size_t>(culprit - sources.begin());
    return;
  }
}

size_t FrameReader::count_frames(std::span<void* const> addresses) const {
  size_t count = 0;
  for (void* address : addresses) {
    count += std::max<size_t>(1, symbols_.at(instruction_before(address)).size());
  }
  return count;
}

std::optional<Frame> FrameReader::next() {
  if (address_index_ == stack_.addresses.size()) return std::nullopt;
  Frame frame = {.instruction = instruction_before(stack_.addresses[address_index_])};
  frame.module = find_module(frame.instruction);
  const std::span<const SourceFrame> sources = symbols_.at(frame.instruction);
  if (!sources.empty()) frame.source = sources[inline_index_];
  if (++inline_index_ < sources.size()) return frame;

  inline_index_ = 0;
  const auto fold = std::ranges::find(stack_.folds, ++address_index_, &Fold::end);
  if (fold != stack_.folds.end()) {
    frame.repeated_frames = count_frames(stack_.addresses.first(fold->end).last(fold->length));
    frame.repeats = fold->times;
  }
  return frame;
}

std::optional<Frame> find_culprit(std::span<const StackView> stacks, const Symbols& symbols) {
  std::optional<Frame> first;
  for (const StackView& stack : stacks) {
    FrameReader reader(stack, symbols);
    while (const std::optional<Frame> frame = reader.next()) {
      if (!is_runtime(*frame))
        return has_own_source(*frame) || stack.script.empty() ? frame
                                                              : script_culprit(stack.script);
      if (!first) first = frame;
    }
  }
  return first;
}

}  // namespace tensan::internal
