#include "tensan/diag/output/suppressions.h"

#include <algorithm>

#include "tensan/base/text/text.h"
#include "tensan/diag/fail.h"
#include "tensan/findings/frame_range.h"
#include "tensan/findings/kinds.h"

namespace tensan::internal {
namespace {

// A file without a `version:` line is of version 1.
constexpr int64_t kSuppressionsVersion = 1;

std::string_view suppressible_kind(std::string_view name) {
  if (const KindInfo* const info = find_kind(name)) {
    if (!info->can_be_suppressed) fail("{} cannot be suppressed", quote(name));
    return info->kind.name;
  }
  std::vector<std::string_view> names;
  for (const KindInfo& info : kKinds) {
    if (info.can_be_suppressed) names.push_back(info.kind.name);
  }
  throw Error(unknown_name("kind", name, names));
}

// Frames that a report leaves off the top of the stack count too.
bool matches_a_frame(std::string_view pattern, StackView stack, const Symbols& symbols) {
  stack.skip_machinery = false;
  return std::ranges::any_of(FrameRange(stack, symbols), [&](const FrameView& frame) {
    return pattern_matches(pattern, frame.function) || pattern_matches(pattern, frame.file) ||
           pattern_matches(pattern, frame.module);
  });
}

}  // namespace

Suppressions::Suppressions(std::string_view text) {
  for (size_t number = 1; !text.empty(); ++number) {
    try {
      add_line(trim(take_field(text, '\n')));
    } catch (const Error& error) {
      throw error.in_context(fmt::format("line {}", number));
    }
  }
}

void Suppressions::add_line(std::string_view line) {
  if (line.empty() || line.starts_with('#')) return;
  std::string_view rest = line;
  const std::string_view name = trim(take_field(rest, ':'));
  const std::string_view pattern = trim(rest);
  if (pattern.empty()) fail("expected kind:pattern, got {}", quote(line));
  if (name != "version") {
    rules_.push_back({suppressible_kind(name), std::string(pattern)});
  } else if (parse_integer(pattern) != kSuppressionsVersion) {
    fail("this tensan reads version {}, not {}", kSuppressionsVersion, quote(pattern));
  }
}

bool Suppressions::has_rules_for(FindingKind kind) const {
  return std::ranges::find(rules_, kind.name, &Rule::kind) != rules_.end();
}

bool Suppressions::matches(const FindingView& finding, const Symbols& symbols) const {
  return std::ranges::any_of(rules_, [&](const Rule& rule) {
    const auto in_stack = [&](const StackView& stack) {
      return matches_a_frame(rule.pattern, stack, symbols);
    };
    return rule.kind == finding.kind.name &&
           (rule.pattern == "*" || pattern_matches(rule.pattern, finding.task.value_or("")) ||
            std::ranges::any_of(finding.stacks, in_stack));
  });
}

bool pattern_matches(std::string_view pattern, std::string_view text) {
  if (text.empty()) return false;
  bool at_start = pattern.starts_with('^');
  if (at_start) pattern.remove_prefix(1);
  const bool at_end = pattern.ends_with('$');
  if (at_end) pattern.remove_suffix(1);

  // Match each piece between stars as early as possible, which leaves the most text
  // for later pieces.
  for (; pattern.find('*') != std::string_view::npos; at_start = false) {
    const std::string_view piece = take_field(pattern, '*');
    const size_t place = text.find(piece);
    if (place == std::string_view::npos || (at_start && place != 0)) return false;
    text.remove_prefix(place + piece.size());
  }
  if (at_start) return at_end ? text == pattern : text.starts_with(pattern);
  return at_end ? text.ends_with(pattern) : text.find(pattern) != std::string_view::npos;
}

}  // namespace tensan::internal
