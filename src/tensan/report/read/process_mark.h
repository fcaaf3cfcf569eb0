#pragma once

#include <optional>
#include <string_view>

#include "tensan/report/finding.h"

namespace tensan::reporting {

// A line, split at the "==4121==" that the sanitizers and Valgrind put before their messages.
struct ProcessMark {
  std::string_view margin;
  std::string_view process;
  std::string_view rest;
};

inline std::optional<ProcessMark> find_process_mark(std::string_view line) {
  for (size_t start = 0; (start = line.find("==", start)) != line.npos; ++start) {
    std::string_view rest = line.substr(start + 2);
    std::string_view process = take_while(rest, is_digit);
    if (!process.empty() && rest.starts_with(':')) {  // Valgrind's --time-stamp comes first.
      take_while(rest,
                 [](char letter) { return is_digit(letter) || letter == ':' || letter == '.'; });
      skip(rest, " ");
      process = take_while(rest, is_digit);
    }
    if (!process.empty() && skip(rest, "=="))
      return ProcessMark{line.substr(0, start), process, rest};
  }
  return std::nullopt;
}

}  // namespace tensan::reporting
