// Matching lines against the tables of what tools print.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

namespace tensan::reporting {

// The characters of a pattern that do not stand for themselves:
//   %  any text      $  a number              ~  hexadecimal digits
//   @  "XSanitizer"  ^  a number other than 0
inline constexpr std::string_view kWildcards = "%$~@^";

// Whether the pattern matches all of `text`. Only the start of a very long text is compared.
bool matches(std::string_view pattern, std::string_view text);

// The longest text that every match of the pattern contains.
constexpr std::string_view longest_literal(std::string_view pattern) {
  std::string_view longest = pattern.find('@') == pattern.npos ? "" : "Sanitizer";
  while (!pattern.empty()) {
    const std::string_view literal = pattern.substr(0, pattern.find_first_of(kWildcards));
    if (literal.size() > longest.size()) longest = literal;
    pattern.remove_prefix(literal.size() + (literal.size() < pattern.size() ? 1 : 0));
  }
  return longest;
}

// Looks for many words at once, in a time that hardly depends on how many. It reads the text four
// bytes at a time, and compares a word only where those bytes occur near its start.
class WordFinder {
 public:
  static constexpr size_t kShortestWordBytes = 7;

  // The word must outlive this.
  void add(std::string_view word);

  bool finds_any_in(std::string_view text) const;

 private:
  static constexpr size_t kStepBytes = 4;
  static constexpr size_t kSlotBits = 14;

  struct Entry {
    std::string_view word;
    size_t offset;  // Of the four bytes that chose the slot.
    uint16_t next;  // The next entry of the slot, or 0.
  };

  static size_t slot_of(std::string_view bytes);

  std::array<uint16_t, size_t{1} << kSlotBits> slots_ = {};
  std::vector<Entry> entries_ = {Entry()};
};

}  // namespace tensan::reporting
