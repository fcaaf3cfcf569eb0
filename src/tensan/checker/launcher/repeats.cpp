#include "tensan/checker/launcher/repeats.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <span>
#include <utility>

#include "tensan/base/text/scan.h"
#include "tensan/base/text/text.h"

namespace tensan::checker {
namespace {

// Drops each number that starts a word.
void append_without_numbers(std::string& shape, std::string_view line) {
  bool is_in_number = false;
  bool is_in_word = false;
  for (const char letter : line) {
    const auto code = static_cast<unsigned char>(letter);
    is_in_number = std::isalnum(code) != 0 && (is_in_word ? is_in_number : std::isdigit(code) != 0);
    is_in_word = std::isalnum(code) != 0;
    if (!is_in_number) shape += letter;
  }
}

// The interpreter runs the same Python code through different functions of its own, so the native
// frames of a Python program are left out. The summary still has the one that is to blame.
std::string shape_of(std::string_view report) {
  const bool is_python = report.find("\n  in Python:\n") != std::string_view::npos;
  std::string shape;
  while (!report.empty()) {
    std::string_view line = internal::take_field(report, '\n');
    const bool is_frame = internal::skip(line, "    #");
    if (is_frame) internal::take_field(line, ' ');
    const bool is_native = is_frame && line.starts_with("0x");
    if (is_native) internal::take_field(line, ' ');
    if (is_python && (is_native || line.starts_with("    ... ") || line.starts_with("  raw: ")))
      continue;
    is_frame || line.find("SUMMARY: ") != std::string_view::npos
        ? void(shape += line)
        : append_without_numbers(shape, line);
    shape += '\n';
  }
  return shape;
}

// The text between two marks in a line, or nothing.
std::string between(std::string_view line, std::string_view before, std::string_view after) {
  const size_t start = line.find(before);
  if (start == std::string_view::npos) return "";
  line.remove_prefix(start + before.size());
  return std::string(line.substr(0, line.find_first_of(after)));
}

}  // namespace

bool Repeats::add(std::string_view report) {
  const std::string_view head = report.substr(0, report.find('\n'));
  const std::string process = between(head, "==", "=");
  if (process.empty() || report.find("\n    #") == std::string_view::npos) return false;
  const std::string kind = between(report, "SUMMARY: tensan: ", " \n\033");
  Original& original =
      by_shape_.try_emplace(shape_of(report), Original{process, kind.empty() ? "stacks" : kind})
          .first->second;
  if (original.process == process) return false;
  original.repeaters.push_back(process);
  return true;
}

std::string Repeats::take_lines() {
  constexpr size_t kMostListed = 8;
  std::string lines;
  for (auto& [shape, original] : by_shape_) {
    const std::vector<std::string> others = std::exchange(original.repeaters, {});
    if (others.empty()) continue;
    lines += fmt::format(
        "tensan: {} more {} the same {} as process {}: {}{}\n", others.size(),
        others.size() == 1 ? "process has" : "processes have", original.subject, original.process,
        fmt::join(std::span(others).first(std::min(others.size(), kMostListed)), ", "),
        others.size() > kMostListed ? ", ..." : "");
  }
  return lines;
}

}  // namespace tensan::checker
