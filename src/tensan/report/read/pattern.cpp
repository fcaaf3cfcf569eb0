#include "tensan/report/read/pattern.h"

#include <cstring>

#include "tensan/report/finding.h"

namespace tensan::reporting {
namespace {

// Consumes the text that matches one pattern character, other than %.
bool take_match(char symbol, std::string_view& text) {
  const auto take_digits = [&] {
    if (text.empty() || !is_digit(text[0])) return std::string_view();
    return take_while(text, [](char letter) { return is_digit(letter) || letter == ','; });
  };
  switch (symbol) {
    case '$': return !take_digits().empty();
    case '^': return !is_any(take_digits(), {"", "0"});
    case '~': return !take_while(text, is_hex_digit).empty();
    case '@': return take_while(text, is_letter).ends_with("Sanitizer");
    default: return skip(text, {&symbol, 1});
  }
}

}  // namespace

bool matches(std::string_view pattern, std::string_view text) {
  constexpr size_t kLongestBytes = 1000;
  text = text.substr(0, kLongestBytes);
  // After a mismatch, the latest % takes one more character.
  bool can_retry = false;
  std::string_view retry_pattern;
  std::string_view retry_text;
  while (!pattern.empty() || !text.empty()) {
    if (skip(pattern, "%")) {
      if (pattern.empty()) return true;
      can_retry = true;
      retry_pattern = pattern;
      retry_text = text;
    } else if (!pattern.empty() && take_match(pattern[0], text)) {
      pattern.remove_prefix(1);
    } else if (can_retry && !retry_text.empty()) {
      retry_text.remove_prefix(1);
      pattern = retry_pattern;
      text = retry_text;
    } else {
      return false;
    }
  }
  return true;
}

size_t WordFinder::slot_of(std::string_view bytes) {
  constexpr uint64_t kGoldenRatio = 0x9e3779b1;
  uint32_t value = 0;
  std::memcpy(&value, &bytes.front(), kStepBytes);
  return ((value * kGoldenRatio) & UINT32_MAX) >> (32 - kSlotBits);
}

void WordFinder::add(std::string_view word) {
  if (finds_any_in(word)) return;
  for (size_t offset = 0; offset < kStepBytes; ++offset) {
    uint16_t& first = slots_[slot_of(word.substr(offset))];
    entries_.push_back({word, offset, first});
    first = static_cast<uint16_t>(entries_.size() - 1);
  }
}

bool WordFinder::finds_any_in(std::string_view text) const {
  for (size_t place = 0; place + kStepBytes <= text.size(); place += kStepBytes) {
    for (size_t i = slots_[slot_of({&text[place], kStepBytes})]; i != 0; i = entries_[i].next) {
      const Entry& entry = entries_[i];
      if (entry.offset <= place && text.substr(place - entry.offset).starts_with(entry.word))
        return true;
    }
  }
  return false;
}

}  // namespace tensan::reporting
