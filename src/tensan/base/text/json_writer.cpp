#include "tensan/base/text/json_writer.h"

#include <utility>

#include "tensan/base/text/unicode.h"

namespace tensan::internal {

JsonWriter& JsonWriter::key(std::string_view name) {
  value(name);
  out_.write(style_ == Style::kIndented ? ": " : ":");
  follows_key_ = true;
  return *this;
}

void JsonWriter::value(std::string_view text) {
  begin_value();
  out_.push_back('"');
  while (!text.empty()) {
    const size_t length = utf8_sequence_length(text);
    if (length == 0) {
      out_.write("\\ufffd");
    } else if (text[0] == '"' || text[0] == '\\') {
      out_.print("\\{}", text[0]);
    } else if (text[0] == '\n') {
      out_.write("\\n");
    } else if (static_cast<uint8_t>(text[0]) < 0x20) {
      out_.print("\\u{:04x}", static_cast<int>(text[0]));
    } else {
      out_.write(text.substr(0, length));
    }
    text.remove_prefix(length == 0 ? 1 : length);
  }
  out_.push_back('"');
}

void JsonWriter::open(char bracket) {
  begin_value();
  out_.push_back(bracket);
  ++depth_;
  is_first_ = true;
}

void JsonWriter::close(char bracket) {
  --depth_;
  if (!std::exchange(is_first_, false)) break_line();
  out_.push_back(bracket);
}

void JsonWriter::begin_value() {
  if (std::exchange(follows_key_, false) || depth_ == 0) return;
  if (!std::exchange(is_first_, false)) out_.push_back(',');
  break_line();
}

void JsonWriter::break_line() {
  if (style_ == Style::kIndented) out_.print("\n{:{}}", "", depth_);
}

}  // namespace tensan::internal
