#include "tensan/report/read/prefix.h"

#include <array>

#include "tensan/report/finding.h"

namespace tensan::reporting {
namespace {

constexpr size_t kLongestTagBytes = 96;

bool has_time(std::string_view text) {
  for (size_t i = 1; i + 2 < text.size(); ++i) {
    if ((text[i] == ':' || text[i] == '.') && is_digit(text[i - 1]) && is_digit(text[i + 1]))
      return true;
  }
  return false;
}

bool is_name_part(char letter) { return is_word_part(letter) || letter == '-' || letter == '.'; }

// Each of these consumes one kind of prefix from `rest`. If it returns false, the
// caller discards `rest`.

// CTest's "12: ".
bool take_number(std::string_view& rest, std::string_view& name) {
  name = take_while(rest, is_digit);
  return !name.empty() && skip(rest, ":") && (rest.empty() || is_blank(rest[0]));
}

// "2026-01-31T08:15:00.123Z", "08:15:00", "2026/01/31" or "1769847300.123".
bool take_time(std::string_view& rest, std::string_view& /*name*/) {
  const std::string_view time = take_while(rest, [](char letter) {
    return is_digit(letter) || std::string_view("-/:.,+TZ").find(letter) != std::string_view::npos;
  });
  return time.size() >= 5 && is_digit(time[0]) && (rest.empty() || is_blank(rest[0]));
}

// The "stderr F " that follows the time in a container runtime's log.
bool take_stream(std::string_view& rest, std::string_view& /*name*/) {
  return (skip(rest, "stderr F") || skip(rest, "stdout F")) && (rest.empty() || is_blank(rest[0]));
}

// TAP's "# ".
bool take_comment(std::string_view& rest, std::string_view& /*name*/) { return skip(rest, "# "); }

// Docker's "#12 3.456 ".
bool take_build_step(std::string_view& rest, std::string_view& name) {
  if (!skip(rest, "#")) return false;
  name = take_while(rest, is_digit);
  std::string_view none;
  return !name.empty() && skip(rest, " ") && take_time(rest, none);
}

// "[08:15:00]", "[rank3]:" or Open MPI's "[1,0]<stderr>:".
bool take_tag(std::string_view& rest, std::string_view& name) {
  const size_t end = rest.starts_with('[') ? rest.substr(0, kLongestTagBytes).find(']') : rest.npos;
  if (end == rest.npos || end + 1 == rest.size()) return false;
  if (starts_with_any(rest, {"[\"", "['", "[b'", "[{", "[]"})) return false;  // A list.
  if (!has_time(rest.substr(0, end))) name = rest.substr(0, end);
  rest.remove_prefix(end + 1);
  if (!skip(rest, "<stderr>")) skip(rest, "<stdout>");
  skip(rest, ":");
  return true;
}

// The system log's "Jan 31 08:15:00 host server[4121]: ", or only its time.
bool take_system_log(std::string_view& rest, std::string_view& name) {
  constexpr size_t kDateBytes = 7;
  if (rest.size() <= kDateBytes || rest[3] != ' ' || !is_digit(rest[5]) || rest[6] != ' ')
    return false;
  rest.remove_prefix(kDateBytes);
  if (!take_time(rest, name)) return false;
  std::string_view message = rest;
  const auto take_word = [&] {
    return skip(message, " ") && !take_while(message, is_name_part).empty();
  };
  const bool has_host = take_word();
  if (has_host && take_word() && skip(message, "[") && !take_while(message, is_digit).empty() &&
      skip(message, "]:")) {
    name = rest.substr(0, rest.size() - message.size());
    rest = message;
  }
  return true;
}

// Compose's "web-1  | ".
bool take_service(std::string_view& rest, std::string_view& name) {
  name = take_while(rest, is_name_part);
  return !name.empty() && !take_while(rest, is_blank).empty() && skip(rest, "|");
}

// The "job<tab>step<tab>" before the time in a log from GitHub's command line.
bool take_columns(std::string_view& rest, std::string_view& name) {
  const size_t tab = rest.substr(0, 2 * kLongestTagBytes).find("\t2");
  if (tab == rest.npos) return false;
  name = rest.substr(0, tab);
  rest.remove_prefix(tab + 1);
  std::string_view none;
  return take_time(rest, none);
}

bool take_prefix(std::string_view& line, std::string& writer) {
  constexpr std::array kForms = {take_number,     take_time,    take_comment,
                                 take_build_step, take_tag,     take_system_log,
                                 take_service,    take_columns, take_stream};
  for (const auto take : kForms) {
    std::string_view rest = line;
    std::string_view name;
    if (!take(rest, name)) continue;
    line = rest;
    if (!name.empty()) writer.append(name.substr(0, kLongestTagBytes)).push_back(' ');
    return true;
  }
  return false;
}

}  // namespace

std::string_view without_prefix(std::string_view line, std::string& writer) {
  constexpr int kMostPrefixes = 8;
  writer.clear();
  take_last_while(line, is_blank);
  take_while(line, is_blank);
  for (int i = 0; i < kMostPrefixes && take_prefix(line, writer); ++i) take_while(line, is_blank);
  return line;
}

}  // namespace tensan::reporting
