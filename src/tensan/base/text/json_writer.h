#pragma once

#include <concepts>
#include <cstddef>
#include <string_view>
#include <type_traits>

#include "tensan/base/text/writer.h"

namespace tensan::internal {

// Writes every JSON document that tensan produces. It streams, and allocates nothing, because a
// signal handler writes findings too; JSON libraries build a tree on the heap.
//
//   json.object([&] {
//     json.member("kind", "crash");
//     json.key("lines").array([&] { for (int line : lines) json.value(line); });
//   });
class JsonWriter {
 public:
  enum class Style : bool { kOneLine, kIndented };

  explicit JsonWriter(Writer& out, Style style = Style::kOneLine) : out_(out), style_(style) {}

  // `write_contents()` writes the members or the elements.
  template <class WriteContents>
  void object(const WriteContents& write_contents) {
    open('{');
    write_contents();
    close('}');
  }
  template <class WriteContents>
  void array(const WriteContents& write_contents) {
    open('[');
    write_contents();
    close(']');
  }

  // Names the next value, object or array.
  JsonWriter& key(std::string_view name);

  // Bytes that are not UTF-8 become U+FFFD.
  void value(std::string_view text);

  // A number must be finite.
  template <class T>
    requires std::is_arithmetic_v<T>
  void value(T number) {
    begin_value();
    out_.print("{}", number);
  }

  template <class T>
  void member(std::string_view name, const T& content) {
    key(name).value(content);
  }

  // These omit the member if its value is empty or 0.
  void member_if_set(std::string_view name, std::string_view text) {
    if (!text.empty()) member(name, text);
  }
  void member_if_set(std::string_view name, std::integral auto number) {
    if (number) member(name, number);
  }

 private:
  void open(char bracket);
  void close(char bracket);
  void begin_value();
  void break_line();

  Writer& out_;
  const Style style_;
  size_t depth_ = 0;
  bool is_first_ = true;  // Whether the innermost object or array is still empty.
  bool follows_key_ = false;
};

}  // namespace tensan::internal
