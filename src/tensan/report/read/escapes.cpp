#include "tensan/report/read/escapes.h"

#include <charconv>

#include "tensan/base/text/unicode.h"
#include "tensan/report/finding.h"

namespace tensan::reporting {
namespace {

// Consumes `mark` and exactly `digits` digits, and returns their value.
std::optional<uint32_t> take_code(std::string_view& text, std::string_view mark, size_t digits,
                                  int base) {
  std::string_view rest = text;
  if (!skip(rest, mark) || rest.size() < digits) return std::nullopt;
  uint32_t code = 0;
  const char* const end = &rest.front() + digits;
  if (std::from_chars(&rest.front(), end, code, base).ptr != end) return std::nullopt;
  text = rest.substr(digits);
  return code;
}

// `text` starts with a backslash.
void take_escape(std::string_view& text, std::string& result) {
  constexpr std::string_view kLetters = "nrtbfe\\/'\"";
  constexpr std::string_view kMeanings = "\n\r\t\b\f\x1b\\/'\"";
  std::u32string codes;
  while (const auto code = take_code(text, "\\u", 4, 16)) codes += static_cast<char32_t>(*code);
  if (!codes.empty()) return append_codes(codes, result);
  std::optional<uint32_t> byte = take_code(text, "\\x", 2, 16);
  if (!byte) byte = take_code(text, "\\", 3, 8);
  if (byte) return result.push_back(static_cast<char>(*byte));
  const size_t known = text.size() > 1 ? kLetters.find(text[1]) : kLetters.npos;
  result += known == kLetters.npos ? '\\' : kMeanings[known];
  text.remove_prefix(known == kLetters.npos ? 1 : 2);
}

bool is_code(std::string_view line) {
  return line.ends_with(';') ||
         starts_with_any(line, {"//", "+ ", "++ ", "$ ", "Test command: "}) ||
         has_any(line.substr(0, line.find_first_of("'\"")), {"printf", "echo ", "grep "});
}

bool looks_like_output(std::string_view margin, char quote, std::string_view text) {
  if (has_any(text, {"%s", "%p", "%d", "%z", "%l"})) return false;  // A printf format.
  const std::string_view key =
      take_last_while(margin, [](char letter) { return is_word_part(letter) || letter == '='; });
  if (key == "b" || key.ends_with("=b") ||
      is_any(key, {"msg=", "message=", "log=", "stdout=", "stderr=", "output="}))
    return true;
  // A double-quoted string that only ends in \n may be C source, so it needs more evidence.
  const size_t end = text.find("\\n");
  return end != text.npos &&
         (quote == '\'' || end + 2 < text.size() || has(text, "==") || margin.starts_with("E "));
}

}  // namespace

std::string unescaped(std::string_view text) {
  std::string result;
  for (size_t place = 0; (place = text.find('\\')) != text.npos;) {
    result += text.substr(0, place);
    text.remove_prefix(place);
    take_escape(text, result);
  }
  return result.append(text);
}

void append_codes(std::u32string_view codes, std::string& text) {
  StringWriter out;
  for (const uint32_t code : codes) write_utf8(out, code <= 0x10ffff ? code : 0);
  text += out.take();
}

std::vector<Literal> literals_in(std::string_view line) {
  std::vector<Literal> literals;
  if ((!has(line, "'") && !has(line, "\"")) || is_code(line)) return literals;
  for (size_t open = 0; (open = line.find_first_of("'\"", open)) != line.npos; ++open) {
    std::string_view rest = line.substr(0, open);
    if (!is_any(take_last_while(rest, is_word_part), {"", "b", "u"})) continue;  // An apostrophe.
    size_t close = open + 1;
    while (close < line.size() && line[close] != line[open]) close += line[close] == '\\' ? 2U : 1U;
    const std::string_view text = line.substr(open + 1, close - open - 1);
    literals.push_back({.text = text,
                        .starts_line = rest.size() <= 1,
                        .is_output = looks_like_output(line.substr(0, open), line[open], text)});
    open = close;
  }
  return literals;
}

std::optional<std::string> with_real_line_ends(std::string_view line) {
  if (is_code(line)) return std::nullopt;
  // Line ends as spelled in a string literal, the system log, a GitHub annotation, TeamCity,
  // XML and HTML.
  for (const std::string_view end : {"\\n", "#012", "%0A", "|n", "&#10;", "&#xA;", "<br>"}) {
    if (!has(line, end)) continue;
    std::string lines;
    bool is_report = false;  // As opposed to a Windows path, say.
    std::string_view rest = line;
    for (size_t place = 0; (place = rest.find(end)) != rest.npos;) {
      lines.append(rest.substr(0, place)).push_back('\n');
      rest.remove_prefix(place + end.size());
      is_report = is_report || starts_with_any(rest, {"  ", "==", "SUMMARY: "});
    }
    if (is_report) return end[0] == '\\' ? unescaped(line) : lines.append(rest);
  }
  return std::nullopt;
}

std::optional<std::string> without_spelled_colours(std::string_view line) {
  std::optional<std::string> result;
  for (size_t open = 0; (open = line.find('[', open)) != line.npos;) {
    std::string_view rest = line.substr(open + 1);
    const std::string_view code =
        take_while(rest, [](char letter) { return is_digit(letter) || letter == ';'; });
    if (code.empty() || !skip(rest, "m")) {
      ++open;
      continue;
    }
    std::string_view start = line.substr(0, open);
    for (const std::string_view escape : {"^[", "#x1B", "#033", "\\033", "\\x1b", "\\e", "\\u001b",
                                          "[NON-XML-CHAR-0x1B]", "\ufffd", "\u241b"}) {
      if (start.ends_with(escape)) start.remove_suffix(escape.size());
    }
    (result ? *result : result.emplace()).append(start);
    line = rest;
    open = 0;
  }
  if (result) result->append(line);
  return result;
}

}  // namespace tensan::reporting
