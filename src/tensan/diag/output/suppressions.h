#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tensan/findings/symbols.h"

namespace tensan::internal {

// The `kind:pattern` lines of a suppressions file. docs/diagnostics.md has the format.
class Suppressions {
 public:
  static constexpr size_t kMaxFileBytes = size_t{16} << 20;

  Suppressions() = default;

  // Throws Error, naming the line.
  explicit Suppressions(std::string_view text);

  bool has_rules_for(FindingKind kind) const;
  bool matches(const FindingView& finding, const Symbols& symbols) const;

 private:
  struct Rule {
    std::string_view kind;
    std::string pattern;
  };

  void add_line(std::string_view line);

  std::vector<Rule> rules_;
};

// Whether `pattern` occurs in `text`. In it `*` is any text, a first `^` is the start of `text`,
// and a last `$` is its end. Nothing occurs in an empty text.
bool pattern_matches(std::string_view pattern, std::string_view text);

}  // namespace tensan::internal
