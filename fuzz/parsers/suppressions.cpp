#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "fuzz/parsers/harnesses.h"
#include "fuzz/parsers/words.h"
#include "fuzz/verdict.h"
#include "tensan/base/text/text.h"
#include "tensan/diag/error.h"
#include "tensan/diag/files/text_file.h"
#include "tensan/diag/fuzzing.h"
#include "tensan/findings/kinds.h"

namespace tensan::fuzz {
namespace {

// Keeps every place in the text that the pattern so far can have reached.
bool model_matches(std::string_view pattern, std::string_view text) {
  const bool at_start = pattern.starts_with('^');
  pattern.remove_prefix(at_start ? 1 : 0);
  const bool at_end = pattern.ends_with('$');
  pattern.remove_suffix(at_end ? 1 : 0);
  std::vector<bool> reached(text.size() + 1, !at_start);
  reached[0] = true;
  for (const char letter : pattern) {
    std::vector<bool> next(reached.size());
    for (size_t i = 0; i < next.size(); ++i) {
      next[i] = letter == '*' ? reached[i] || (i > 0 && next[i - 1])
                              : i > 0 && reached[i - 1] && text[i - 1] == letter;
    }
    reached = next;
  }
  return !text.empty() && (at_end ? bool(reached.back()) : std::ranges::count(reached, true) > 0);
}

// The kinds that the file concerns, or why it is refused.
std::string read_suppressions(std::string_view bytes) {
  try {
    const internal::Suppressions rules(internal::decode_text(bytes));
    std::string kinds;
    for (const internal::KindInfo& info : internal::kKinds)
      kinds += rules.has_rules_for(info.kind) ? info.kind.name : "";
    return kinds;
  } catch (const Error& error) {
    return error.what();
  }
}

void check_file(std::span<const uint8_t> input) {
  std::vector<std::string_view> words = {":", "\n", "version:", "crash", "\xef\xbb\xbf", "\r\n"};
  for (const internal::KindInfo& info : internal::kKinds) {
    if (info.can_be_suppressed) words.push_back(info.kind.name);
  }
  const std::string text = spell_out(input, words);
  if (internal::is_replaying()) internal::show_input("the file " + internal::quote(text));
  const std::string result = read_suppressions(text);
  if (std::ranges::any_of(text, [](char letter) { return letter == '\0' || (letter & 0x80) != 0; }))
    return;
  std::string wide("\xfe\xff");
  for (const char letter : text) wide += {'\0', letter};
  if (read_suppressions(wide) != result) report_wrong("a file reads differently in UTF-16");
}

}  // namespace

void fuzz_suppressions(std::span<const uint8_t> input,
                       bool (*matches)(std::string_view, std::string_view)) {
  if (input.empty()) return;
  if (input[0] % 2 == 0) return check_file(input.subspan(1));

  // With few letters, most patterns nearly match.
  std::string letters;
  for (const uint8_t byte : input.subspan(1)) letters += std::string_view("abab*^$\n")[byte % 8];
  std::string_view text = letters;
  const std::string_view pattern = internal::take_field(text, '\n');
  if (internal::is_replaying())
    internal::show_input(
        fmt::format("the pattern {} on {}", internal::quote(pattern), internal::quote(text)));
  if (const bool expected = model_matches(pattern, text); matches(pattern, text) != expected)
    report_wrong(expected ? "a pattern should match" : "a pattern should not match");
}

}  // namespace tensan::fuzz
