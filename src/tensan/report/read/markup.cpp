#include "tensan/report/read/markup.h"

#include <fmt/format.h>

#include <array>
#include <charconv>
#include <optional>
#include <utility>

#include "tensan/diag/fail.h"
#include "tensan/report/finding.h"
#include "tensan/report/read/escapes.h"
#include "tensan/report/read/notices.h"

namespace tensan::reporting {
namespace {

constexpr std::string_view kValgrindRoot = "valgrindoutput";
constexpr size_t kMostHeldTextBytes = size_t{1} << 20;

bool is_tag_name_part(char letter) { return is_word_part(letter) || has("-:.", {&letter, 1}); }

// Logs have other lines that start with a bracket, such as "<stdin>:1: error".
bool starts_document(std::string_view line) {
  take_while(line, is_blank);
  if (!skip(line, "<")) return false;
  return starts_with_any(line, {"?xml", "!DOCTYPE", "!doctype"}) ||
         is_any(take_while(line, is_tag_name_part),
                {"html", "HTML", "body", "pre", "div", "span", "table", "testsuites", "testsuite",
                 "testcase", "failure", "system-out", "system-err", kValgrindRoot});
}

bool is_inline_element(std::string_view name) {
  return is_any(name, {"span", "a", "b", "i", "u", "em", "strong", "font", "code", "mark"});
}

// Whether the text after a '<' is a tag. Unescaped text, or text after a truncated document, may
// contain "vector<int>" or TSan's "<null>".
bool starts_tag(std::string_view rest, std::string_view preceding) {
  if (rest.starts_with('/')) return true;
  const std::string_view name = take_while(rest, is_tag_name_part);
  if (name.empty() || !is_letter(name[0]) || is_any(name, {"null", "unknown", "module", "lambda"}))
    return false;
  const bool follows_name = !preceding.empty() && is_word_part(preceding.back());
  return !follows_name || is_inline_element(name) || is_any(name, {"br", "BR", "p", "div", "li"});
}

std::optional<char32_t> code_of_entity(std::string_view name) {
  constexpr auto kNamed = std::to_array<std::pair<std::string_view, char32_t>>(
      {{"lt", '<'}, {"gt", '>'}, {"amp", '&'}, {"quot", '"'}, {"apos", '\''}, {"nbsp", ' '}});
  for (const auto& [known, code] : kNamed) {
    if (name == known) return code;
  }
  if (!skip(name, "#")) return std::nullopt;
  const int base = skip(name, "x") || skip(name, "X") ? 16 : 10;
  uint32_t code = 0;
  if (name.empty() ||
      std::from_chars(&name.front(), &name.back() + 1, code, base).ec != std::errc())
    return std::nullopt;
  return static_cast<char32_t>(code);
}

void append_without_entities(std::string_view text, std::string& result) {
  constexpr size_t kLongestEntityBytes = 10;
  for (size_t place = 0; (place = text.find('&')) != text.npos;) {
    result += text.substr(0, place);
    text.remove_prefix(place + 1);
    const size_t end = text.substr(0, kLongestEntityBytes).find(';');
    const auto code = end == text.npos ? std::nullopt : code_of_entity(text.substr(0, end));
    append_codes(std::u32string(1, code.value_or(U'&')), result);
    if (code) text.remove_prefix(end + 1);
  }
  result += text;
}

}  // namespace

bool MarkupReader::add(std::string_view line, bool is_whole) {
  if (!is_in_document_ && !starts_document(line)) return false;
  is_in_document_ = true;
  while (!line.empty()) {
    if (state_ == State::kTag) {
      take_tag(line);
    } else if (state_ == State::kValue) {
      take_value(line);
    } else {
      take_text(line);
    }
  }
  if (state_ == State::kValue) {
    value_ += is_whole ? "\n" : "";
    if (value_.size() > kMostHeldTextBytes) sinks_.text(std::exchange(value_, {}));
  } else if (state_ == State::kTag) {
    tag_ += ' ';
  } else if (is_whole || text_.size() > kMostHeldTextBytes) {
    end_text();
  }
  return true;
}

void MarkupReader::take_text(std::string_view& line) {
  if (state_ == State::kCharacterData) {
    text_ += before(line, "]]>");
    if (has(line, "]]>")) state_ = State::kText;
    line = after(line, "]]>");
    return;
  }
  const std::string_view text = before(line, "<");
  append_without_entities(text, text_);
  line.remove_prefix(text.size());
  if (!skip(line, "<")) return;
  if (skip(line, "![CDATA[")) {
    state_ = State::kCharacterData;
  } else if (starts_tag(line, text)) {
    state_ = State::kTag;
    tag_.clear();
  } else {
    text_ += '<';
  }
}

void MarkupReader::take_tag(std::string_view& line) {
  tag_ += take_while(line, [](char letter) {
    return is_tag_name_part(letter) || is_blank(letter) || letter == '/';
  });
  if (line.empty() && tag_.size() < kMostHeldTextBytes) return;
  if (starts_with_any(line, {"=\"", "='"})) {
    state_ = State::kValue;
    quote_ = line[1];
    line.remove_prefix(2);
    return;
  }
  state_ = State::kText;
  if (skip(line, ">")) return end_tag();
  text_ += "<" + tag_;  // It was no tag.
}

void MarkupReader::take_value(std::string_view& line) {
  append_without_entities(take_while(line, [&](char letter) { return letter != quote_; }), value_);
  if (skip(line, {&quote_, 1})) end_value();
}

void MarkupReader::end_value() {
  state_ = State::kTag;
  std::string value = std::exchange(value_, {});
  std::string_view tag = tag_;
  const std::string_view name = take_last_while(tag, is_tag_name_part);
  if (name == "compression" && value == "gzip")
    internal::fail("it holds output that is compressed with gzip");
  if (name == "message") {
    message_ = std::move(value);
  } else if (name.starts_with("data-") || has(value, "\n")) {
    sinks_.text(value);
  }
}

void MarkupReader::end_tag() {
  std::string_view rest = tag_;
  const bool is_end = skip(rest, "/");
  const bool is_empty = rest.ends_with('/');
  const std::string_view name = take_while(rest, is_tag_name_part);
  if (root_.empty() && !is_end) root_ = name;
  if (name == root_ && !is_empty) open_roots_ += is_end ? -1 : 1;

  if (root_ == kValgrindRoot) {
    if (is_end) end_valgrind_element(name);
    text_.clear();
  } else if (!is_inline_element(name)) {
    end_text();
    if (!is_end && is_any(name, {"failure", "error"}) && has_any(root_, {"test", "failure"}))
      sinks_.failure(before(message_, "\n"));
    if ((is_end || is_empty) && !message_.empty()) sinks_.text(std::exchange(message_, {}));
  }
  if (open_roots_ > 0) return;
  is_in_document_ = false;
  open_roots_ = 0;
  root_.clear();
}

void MarkupReader::end_text() {
  if (text_.empty()) return;
  if (!message_.empty() && may_concern_a_report(text_)) message_.clear();
  sinks_.text(text_);
  text_.clear();
}

// Gives the lines that Valgrind would have written without --xml.
void MarkupReader::end_valgrind_element(std::string_view name) {
  const auto write = [&](std::string_view line) { sinks_.text(fmt::format("==0== {}", line)); };
  if (is_any(name, {"ip", "obj", "fn", "dir", "file", "line"})) {
    frame_[std::string(name)] = text_;
  } else if (name == "frame") {
    const std::string folder = frame_.contains("dir") ? frame_["dir"] + "/" : "";
    write(fmt::format("   at {}: {} ({})", frame_["ip"],
                      frame_.contains("fn") ? frame_["fn"] : "???",
                      frame_.contains("file") ? folder + frame_["file"] + ":" + frame_["line"]
                                              : "in " + frame_["obj"]));
    frame_.clear();
  } else if (is_any(name, {"what", "text"})) {
    write(text_);
  } else if (name == "auxwhat") {
    write(" " + text_);
  } else if (name == "signame") {
    write(fmt::format("Process terminating with default action of signal 0 ({})", text_));
  } else if (is_any(name, {"error", "announcethread", "fatal_signal"})) {
    write("");
  }
}

void MarkupReader::finish() {
  end_text();
  sinks_.text(std::exchange(message_, {}));
  sinks_.text(std::exchange(value_, {}));
}

}  // namespace tensan::reporting
