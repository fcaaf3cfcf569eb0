// Text that a program has printed as a string, with its line ends escaped.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tensan::reporting {

// Undoes the escapes of JSON, Python and C. Any other backslash stays.
std::string unescaped(std::string_view text);

// Appends a UTF-16 or UTF-32 code, or a pair of UTF-16 codes, as UTF-8.
void append_codes(std::u32string_view codes, std::string& text);

struct Literal {
  std::string_view text;  // Between the quotes, or up to the end of the line.
  bool starts_line;

  // Whether it looks like a program's captured output, rather than a name or a piece of code.
  bool is_output;
};

// The quoted strings of a line. A line of source code or a traced command has none.
std::vector<Literal> literals_in(std::string_view line);

// If the line is really several lines, with their ends spelled \n, #012, %0A or the like, returns
// them with real line ends.
std::optional<std::string> with_real_line_ends(std::string_view line);

// If the line has colour codes whose escape character was lost or spelled out, returns the
// line without them.
std::optional<std::string> without_spelled_colours(std::string_view line);

}  // namespace tensan::reporting
