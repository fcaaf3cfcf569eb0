// Small helpers for parsing a line of text.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <string_view>

namespace tensan::internal {

inline bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
inline bool is_hex_digit(char letter) {
  return is_digit(letter) || (letter >= 'a' && letter <= 'f');
}
inline bool is_letter(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z');
}
inline bool is_word_part(char letter) {
  return is_letter(letter) || is_digit(letter) || letter == '_';
}
inline bool is_blank(char letter) { return letter == ' ' || letter == '\t'; }

inline bool has(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

inline bool has_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return has(text, part); });
}

inline bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](std::string_view each) { return text.starts_with(each); });
}

inline bool is_any(std::string_view text, std::initializer_list<std::string_view> choices) {
  return std::ranges::find(choices, text) != choices.end();
}

// The functions that take `text` by reference remove from it what they return or match.

inline bool skip(std::string_view& text, std::string_view start) {
  if (!text.starts_with(start)) return false;
  text.remove_prefix(start.size());
  return true;
}

template <class Test>
std::string_view take_while(std::string_view& text, const Test& test) {
  const std::string_view taken(text.begin(), std::ranges::find_if_not(text, test));
  text.remove_prefix(taken.size());
  return taken;
}

template <class Test>
std::string_view take_last_while(std::string_view& text, const Test& test) {
  const std::string_view taken(std::find_if_not(text.rbegin(), text.rend(), test).base(),
                               text.end());
  text.remove_suffix(taken.size());
  return taken;
}

inline std::string_view before(std::string_view text, std::string_view mark) {
  return text.substr(0, text.find(mark));
}

// Empty if there is no mark.
inline std::string_view after(std::string_view text, std::string_view mark) {
  const size_t place = text.find(mark);
  return place == std::string_view::npos ? std::string_view() : text.substr(place + mark.size());
}

inline std::string_view file_name(std::string_view path) {
  return take_last_while(path, [](char letter) { return letter != '/' && letter != '\\'; });
}

}  // namespace tensan::internal
