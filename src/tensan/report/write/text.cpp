#include "tensan/report/write/text.h"

#include <fmt/format.h>

#include <algorithm>

#include "tensan/base/text/text.h"
#include "tensan/base/text/unicode.h"
#include "tensan/diag/files/text_file.h"
#include "tensan/report/finding.h"
#include "tensan/report/signature.h"

namespace tensan::reporting {
namespace {

bool is_control(std::string_view character) {
  const auto first = static_cast<uint8_t>(character[0]);
  if (character.size() == 1)
    return (first < ' ' && first != '\n' && first != '\t') || first == 0x7f;
  return (first == 0xc2 && static_cast<uint8_t>(character[1]) < 0xa0) ||
         is_any(character, {"\ufffe", "\uffff"});
}

std::string briefly(Frame frame) {
  frame.function = std::string(base_name(frame.function));
  return place_of(frame);
}

std::string overview_of(const Group& group) {
  const Finding& finding = group.example;
  std::string text = group.is_present() ? fmt::format("{:>6}x ", group.count) : "        ";
  if (group.status != Status::kUncompared) text += fmt::format("[{}] ", to_string(group.status));
  text += fmt::format("{}: {}\n", to_string(finding.kind.severity), title_of(finding));
  if (!group.is_present()) return text;
  const auto add = [&](std::string_view label, std::string_view line) {
    if (!line.empty()) text += fmt::format("        {}{}\n", label, before(line, "\n"));
  };
  add("", finding.message);
  if (const Frame* rival = rival_of(finding)) add("against: ", briefly(*rival));
  add("call: ", finding.call);
  if (finding.call.empty()) add("operator: ", finding.operator_name);
  add("hint: ", finding.hint);
  add("input: ", finding.input);
  if (!finding.replay.empty()) add("replay: ", finding.replay[0]);
  if (!group.seen_in.empty()) {
    add("seen in: ", fmt::format("{}:{}{}", group.seen_in[0].log, group.seen_in[0].line,
                                 group.seen_in.size() > 1 ? ", and other logs" : ""));
  }
  return text;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const size_t length = internal::utf8_sequence_length(text);
    const std::string_view character = text.substr(0, std::max<size_t>(length, 1));
    result += length == 0 || is_control(character) ? "\ufffd" : character;
    text.remove_prefix(character.size());
  }
  return result;
}

std::string escape(std::string_view text) {
  std::string result;
  for (const char letter : printable(text)) {
    switch (letter) {
      case '&': result += "&amp;"; break;
      case '<': result += "&lt;"; break;
      case '>': result += "&gt;"; break;
      case '"': result += "&quot;"; break;
      case '\'': result += "&#39;"; break;
      default: result += letter;
    }
  }
  return result;
}

std::string title_of(const Finding& finding) {
  std::string title = finding.kind.name;
  if (!finding.subject.empty()) return title + " " + finding.subject;
  if (const Frame* culprit = culprit_of(finding)) {
    if (const std::string place = briefly(*culprit); !place.empty()) title += " " + place;
  }
  return title;
}

std::string describe(const Finding& finding) {
  std::string text = finding.message + "\n";
  if (!finding.call.empty()) text += "call: " + finding.call + "\n";
  if (finding.call.empty() && !finding.operator_name.empty())
    text += "operator: " + finding.operator_name + "\n";
  for (const Stack& stack : finding.stacks) {
    if (stack.is_python || !stack.label.empty())
      text += stack.is_python ? "in Python:\n" : stack.label + ":\n";
    for (size_t i = 0; i < stack.frames.size(); ++i)
      text += fmt::format("    #{} {}\n", i, place_of(stack.frames[i]));
  }
  if (!finding.hint.empty()) text += "hint: " + finding.hint + "\n";
  for (const std::string& command : finding.replay) text += "replay: " + command + "\n";
  return text;
}

std::string totals_of(const GroupList& groups) {
  const auto count_if = [&](const auto& test) {
    return static_cast<size_t>(std::ranges::count_if(groups, test));
  };
  const size_t present = count_if(&Group::is_present);
  const size_t errors = count_if(&Group::is_present_error);
  size_t reports = 0;
  for (const Group& group : groups)
    reports += std::min(static_cast<size_t>(group.count), SIZE_MAX - reports);
  std::string text = present == 0
                         ? "No findings"
                         : fmt::format("{} and {} in {}", internal::counted(errors, "error"),
                                       internal::counted(present - errors, "warning"),
                                       internal::counted(reports, "report"));
  std::string_view separator = ": ";
  for (const Status status : {Status::kNew, Status::kKnown, Status::kFixed, Status::kUnchecked}) {
    const size_t count = count_if([&](const Group& group) { return group.status == status; });
    if (count == 0) continue;
    text += fmt::format("{}{} {}", separator, count, to_string(status));
    separator = ", ";
  }
  return text;
}

void write_overview(const GroupList& groups, const Output& out) {
  for (const Group& group : groups) out(printable(overview_of(group)));
  out(totals_of(groups) + "\n");
}

}  // namespace tensan::reporting
