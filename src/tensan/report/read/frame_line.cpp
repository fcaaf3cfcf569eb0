#include "tensan/report/read/frame_line.h"

#include "tensan/base/text/text.h"
#include "tensan/report/finding.h"

namespace tensan::reporting {
namespace {

void drop_last_blanks(std::string_view& text) { take_last_while(text, is_blank); }

// Takes ":12" from the end.
std::optional<int64_t> take_last_number(std::string_view& text) {
  std::string_view rest = text;
  const std::optional<int64_t> number = internal::parse_integer(take_last_while(rest, is_digit));
  if (!number || !rest.ends_with(':')) return std::nullopt;
  text = rest.substr(0, rest.size() - 1);
  return number;
}

void take_line_and_column(std::string_view& text, Frame& frame) {
  frame.line = take_last_number(text).value_or(0);
  if (const std::optional<int64_t> line = take_last_number(text)) {
    frame.column = frame.line;
    frame.line = *line;
  }
}

void drop_build_id(std::string_view& text) {
  constexpr std::string_view kMark = " (BuildId: ";
  if (!text.ends_with(')')) return;
  std::string_view rest = text.substr(0, text.size() - 1);
  take_last_while(rest, is_hex_digit);
  if (rest.ends_with(kMark)) text = rest.substr(0, rest.size() - kMark.size());
}

// Takes "(module+0x1f)" or "(<unknown module>)" from the end.
bool take_module(std::string_view& text, Frame& frame) {
  constexpr std::string_view kUnknown = "(<unknown module>)";
  drop_build_id(text);
  if (text.ends_with(kUnknown)) {
    text.remove_suffix(kUnknown.size());
    return true;
  }
  if (!text.ends_with(')')) return false;
  std::string_view rest = text.substr(0, text.size() - 1);
  const std::string_view digits = take_last_while(rest, is_hex_digit);
  if (!rest.ends_with("+0x")) return false;
  rest.remove_suffix(3);
  // The path may have brackets of its own.
  int depth = 1;
  const std::string_view module = take_last_while(rest, [&](char letter) {
    depth += letter == ')' ? 1 : (letter == '(' ? -1 : 0);
    return depth > 0;
  });
  if (rest.empty()) return false;
  frame.module = clipped(module);
  frame.offset = "0x" + clipped(digits);
  text = rest.substr(0, rest.size() - 1);
  return true;
}

// Splits "function file", where both parts may contain spaces. Returns the position of the blank
// between them, or npos if there is no file.
size_t find_start_of_file(std::string_view text, bool has_line) {
  const size_t last = text.rfind(' ');
  if (last == text.npos) return last;
  const std::string_view word = text.substr(last + 1);
  if (word == "<null>" || starts_with_any(word, {"/", "./", "../"})) return last;
  if (!has_line && (has_any(word, {")", ">", "]", "..."}) || !has(word, "."))) return text.npos;
  // In a function's name, a slash that follows a blank is a division.
  const size_t absolute = text.rfind(" /");
  const bool is_path = absolute != text.npos && !has_any(text.substr(absolute), {" / ", "::"});
  return is_path ? absolute : last;
}

void parse_function_and_file(std::string_view text, Frame& frame) {
  take_line_and_column(text, frame);
  const size_t blank = find_start_of_file(text, frame.line > 0);
  std::string_view function = text.substr(0, blank);
  std::string_view file = blank == text.npos ? "" : text.substr(blank + 1);
  if (blank == text.npos && frame.line > 0) std::swap(function, file);
  drop_last_blanks(function);
  if (!is_any(function, {"<null>", "??"})) frame.function = clipped(function);
  // Without debug information, the symbol table may give crtstuff.c as the file, which is wrong.
  if (!is_any(file, {"<null>", "??", "crtstuff.c"})) frame.file = clipped(file);
}

}  // namespace

std::optional<FrameLine> parse_frame_line(std::string_view line) {
  std::string_view rest = after(line, "#");
  const std::optional<int64_t> number = internal::parse_integer(take_while(rest, is_digit));
  if (!number || !skip(rest, " ")) return std::nullopt;
  take_while(rest, is_blank);
  const bool has_address = skip(rest, "0x");
  if (has_address) take_while(rest, is_hex_digit);
  take_while(rest, is_blank);
  const bool has_function = skip(rest, "in ");

  FrameLine result = {.number = *number, .frame = {}};
  const bool has_module = take_module(rest, result.frame);
  drop_last_blanks(rest);
  // The frame that tensan adds to TSan's stacks has only a name, with no file.
  const bool is_task = rest.starts_with("task '");
  if (is_task) {
    result.frame.function = clipped(before(rest, " tensan"));
  } else {
    parse_function_and_file(rest, result.frame);
  }
  if (has_address || has_module || is_task || (has_function && result.frame.line > 0))
    return result;
  return std::nullopt;
}

std::optional<Frame> parse_place(std::string_view text) {
  Frame frame;
  if (take_module(text, frame)) return frame;
  take_line_and_column(text, frame);
  if (frame.line == 0 || text.empty()) return std::nullopt;
  frame.file = clipped(text);
  return frame;
}

}  // namespace tensan::reporting
