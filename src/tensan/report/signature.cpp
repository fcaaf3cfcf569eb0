// Changing these rules does not break stored baselines, which hold findings and not keys. It does
// invalidate fingerprints that were uploaded elsewhere.

#include "tensan/report/signature.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "tensan/report/finding.h"

namespace tensan::reporting {
namespace {

constexpr size_t kTopFrames = 3;

// Use more frames when they have no names, since an allocator's or a container's frames then cannot
// be told from the program's.
constexpr size_t kTopUnnamedFrames = 12;

bool is_unnamed(const Frame& frame) { return frame.function.empty() && frame.file.empty(); }

// An interpreter with debug information has source lines, which are no more the user's for that.
// The kinds of the first release do not allow for this, so that their fingerprints stay the same.
bool starts_in_interpreter(const Finding& finding, std::span<const Frame> frames) {
  const auto first = std::ranges::find_if_not(frames, is_runtime);
  return is_any(finding.kind.name, {internal::kDeadlock.name, internal::kWaitAfterFork.name,
                                    internal::kHeapOverflow.name, internal::kUseAfterFree.name}) &&
         first != frames.end() && has_any(first->file, {"/Python/", "/Objects/", "/Modules/"});
}

// The part of a stack that says most about a fault.
std::span<const Frame> telling_frames(const Finding& finding, size_t index) {
  std::span<const Frame> frames = finding.stacks[index].frames;
  if (index + 1 < finding.stacks.size() && finding.stacks[index + 1].is_python &&
      (defers_to_python(frames) || starts_in_interpreter(finding, frames))) {
    return from_own_code<Frame>(finding.stacks[index + 1].frames);
  }
  // libFuzzer's stacks start in its signal handler, which the C library called.
  constexpr size_t kMostHandlerFrames = 5;
  if (finding.tool == kLibFuzzer && frames.size() > kMostHandlerFrames) {
    const std::span<const Frame> top = frames.first(kMostHandlerFrames);
    const auto trampoline = std::ranges::find_if(top, is_in_libc);
    if (trampoline != top.end())
      frames = frames.subspan(static_cast<size_t>(trampoline - top.begin()));
  }
  return frames;
}

// Whether the finding is identified by its source location, not its stack. UBSan's stack is
// optional, so it is used only if the location is in a library's header.
bool is_told_by_place(const Finding& finding) {
  return !location_of(finding.place).empty() &&
         (finding.stacks.empty() || (!finding.place.file.empty() && !is_runtime(finding.place)));
}

std::string stable_name(const Frame& frame) {
  if (is_unnamed(frame)) return fmt::format("{}+{}", file_name(frame.module), frame.offset);
  return fmt::format("{} {}", base_name(frame.function), file_name(frame.file));
}

// The last folder and the file name, as in "ops/svd.cpp". The full path depends on the checkout,
// and a name alone is often ambiguous.
std::string_view folder_and_name(std::string_view path) {
  std::string_view folders = path.substr(0, path.size() - file_name(path).size());
  if (folders.empty()) return path;
  folders.remove_suffix(1);
  if (is_any(file_name(folders), {".", ".."})) return file_name(path);
  return path.substr(folders.size() - file_name(folders).size());
}

std::string without_numbers(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    result += take_while(text, [](char letter) { return !is_digit(letter); });
    if (!result.empty() && result.back() == '-') result.pop_back();
    take_while(text, [](char letter) { return is_word_part(letter) || letter == '.'; });
  }
  return result;
}

// What tensan's message names: "zgesdd argument 13", or "workspace slice 'rank'".
std::string_view named_part(const Finding& finding) {
  if (finding.tool != kTensan) return {};
  const std::string_view start = before(before(finding.message, "\n"), " (");
  const bool names_a_part = finding.kind.name == internal::kWorkspaceOverflow.name ||
                            (finding.kind.name.starts_with("blas-") && has(start, " argument "));
  return names_a_part && has(finding.message, " (") ? start : std::string_view();
}

const Frame* best_frame(const Finding& finding, size_t index) {
  const std::span<const Frame> frames = telling_frames(finding, index);
  const auto best = find_culprit(frames);
  return best == frames.end() ? nullptr : &*best;
}

// Whether the stack is one of several that are equally to blame, as in a race or a deadlock.
bool is_a_side(const Stack& stack) {
  return has_any(stack.label, {"while holding mutex", " by goroutine ", " by main goroutine",
                               " by a GPU thread", " waits here"}) ||
         (has(stack.label, " of size ") && has(stack.label, " by ") &&
          !stack.label.starts_with("Location"));
}

}  // namespace

Signature::Signature(const Finding& finding) : kind_(finding.kind.name) {
  const auto add_subject = [&](std::string_view text) {
    sides_.push_back({{std::string(text), std::string(text)}});
  };
  if (!finding.subject.empty()) {
    add_subject(finding.subject);
    return;
  }
  if (is_told_by_place(finding)) {
    const Frame& place = finding.place;
    sides_.push_back(
        {{fmt::format("{}:{} {}", folder_and_name(place.file), place.line, place.offset),
          stable_name(place)}});
    return;
  }
  if (finding.stacks.empty()) {
    is_partial_ = finding.is_cut_short;
    if (finding.tool == kTensan && !is_partial_)
      add_subject(without_numbers(before(finding.message, "\n")));
    return;
  }
  if (kind_ == internal::kStackOverflow.name && mark_recursion(finding.stacks[0])) return;

  sides_.push_back(mark_stack(finding, 0));
  for (size_t i = 1; i < finding.stacks.size(); ++i) {
    if (is_a_side(finding.stacks[i])) sides_.push_back(mark_stack(finding, i));
  }
  if (is_a_side(finding.stacks[0]) && sides_.size() == 1 && finding.is_cut_short)
    is_partial_ = true;
  if (const std::string_view part = named_part(finding); !part.empty()) add_subject(part);
  std::ranges::sort(sides_);
  sides_.erase(std::ranges::unique(sides_).begin(), sides_.end());
}

// Identifies a stack by the innermost line of the program's own code, and the names of the
// functions around it.
Signature::Marks Signature::mark_stack(const Finding& finding, size_t index) {
  const std::span<const Frame> frames = telling_frames(finding, index);
  // A timeout or a stack overflow stops a thread at an arbitrary line, so the line is ignored.
  bool wants_line = !is_any(kind_, {"timeout", "stack-overflow"});
  const bool has_names = std::ranges::any_of(
      frames, [](const Frame& frame) { return !is_unnamed(frame) && !is_runtime(frame); });
  const size_t most = has_names ? kTopFrames : kTopUnnamedFrames;
  // Without debug information, only its offset tells one place in a function from another.
  bool wants_offset = wants_line && std::ranges::none_of(frames, has_own_source);
  Marks marks;
  for (const Frame& frame : frames) {
    if (is_runtime(frame)) continue;
    const bool is_entry = is_entry_point(frame);
    if (is_entry && !marks.empty()) return marks;
    std::string name = stable_name(frame);
    // Skip lambdas and repeated names: how many a stack shows depends on the compiler.
    if (!marks.empty() && (name.starts_with("operator() ") || name == marks.back().stable))
      continue;
    const bool gets_line = wants_line && frame.line > 0;
    wants_line = wants_line && !gets_line;
    std::string exact = gets_line ? fmt::format("{}:{}", name, frame.line) : name;
    if (std::exchange(wants_offset, false) && !gets_line) exact += frame.offset;
    marks.push_back({std::move(exact), std::move(name)});
    if (is_entry || marks.size() == most) return marks;
  }
  const bool may_go_on = finding.is_cut_short && index + 1 == finding.stacks.size();
  is_partial_ = is_partial_ || may_go_on || frames.empty();  // TSan forgets old stacks.
  if (marks.empty() && !is_partial_)
    marks.push_back({stable_name(frames[0]), stable_name(frames[0])});
  return marks;
}

// Identifies a stack overflow by the set of recursing functions, since it may overflow in any of
// them, or in whatever they call.
bool Signature::mark_recursion(const Stack& stack) {
  constexpr int kCallsThatShowRecursion = 3;
  std::map<std::string, int> calls;
  for (const Frame& frame : stack.frames) {
    if (!is_runtime(frame))
      calls[stable_name(frame)] += frame.repeated_frames > 0 ? kCallsThatShowRecursion : 1;
  }
  Marks marks;
  for (const auto& [name, count] : calls) {
    if (count >= kCallsThatShowRecursion) marks.push_back({name, name});
  }
  if (!marks.empty()) sides_ = {marks};
  return !marks.empty();
}

std::string Signature::join(std::string Mark::* form) const {
  std::vector<std::string> texts;
  for (const Marks& side : sides_) {
    std::string& text = texts.emplace_back();
    for (const Mark& mark : side) text.append(mark.*form).push_back('\t');
  }
  std::ranges::sort(texts);
  std::string result = is_partial_ ? "?" + kind_ : kind_;
  for (const std::string& text : texts) result.append("\n").append(text);
  return result;
}

bool Signature::has_marks() const { return !std::ranges::all_of(sides_, &Marks::empty); }

bool Signature::could_be(const Signature& whole) const {
  // The report may have been truncated inside the kind, or in the word after it.
  const bool kind_fits =
      kind_ == whole.kind_ ||
      (sides_.empty() && (whole.kind_.starts_with(kind_) || kind_.starts_with(whole.kind_)));
  return kind_fits && std::ranges::all_of(sides_, [&](const Marks& start) {
           return std::ranges::any_of(whole.sides_, [&](const Marks& side) {
             return std::ranges::mismatch(start, side, {}, &Mark::exact, &Mark::exact).in1 ==
                    start.end();
           });
         });
}

bool is_damaged_fence(const Finding& finding) {
  return finding.kind.name == internal::kWorkspaceOverflow.name && !finding.stacks.empty() &&
         finding.stacks[0].label.starts_with("the workspace ended here");
}

bool is_cause_of_damage(const Finding& access, const Finding& fence) {
  if (access.kind.name != fence.kind.name || access.stacks.empty() || is_damaged_fence(access) ||
      named_part(access) != named_part(fence)) {
    return false;
  }
  const Frame* owner = best_frame(fence, 0);
  if (owner == nullptr) return false;
  const std::string name = stable_name(*owner);
  return std::ranges::any_of(access.stacks[0].frames,
                             [&](const Frame& frame) { return stable_name(frame) == name; });
}

const Frame* culprit_of(const Finding& finding) {
  if (is_told_by_place(finding)) {
    // Prefer the stack's frame for that line, since it also names the function.
    const bool has_frame = !finding.stacks.empty() && !finding.stacks[0].frames.empty() &&
                           finding.stacks[0].frames[0].line == finding.place.line;
    return has_frame ? finding.stacks[0].frames.data() : &finding.place;
  }
  for (size_t i = 0; i < finding.stacks.size(); ++i) {
    if (const Frame* frame = best_frame(finding, i)) return frame;
  }
  if (finding.stacks.empty()) return nullptr;
  return finding.stacks[0].frames.empty() ? nullptr : finding.stacks[0].frames.data();
}

const Frame* rival_of(const Finding& finding) {
  const bool has_sides = finding.stacks.size() > 1 && is_a_side(finding.stacks[1]);
  return has_sides ? best_frame(finding, 1) : nullptr;
}

}  // namespace tensan::reporting
