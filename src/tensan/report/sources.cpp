#include "tensan/report/sources.h"

#include <algorithm>

#include "tensan/base/text/text.h"
#include "tensan/diag/fail.h"
#include "tensan/report/checkout.h"
#include "tensan/report/signature.h"

namespace tensan::reporting {
namespace {

Excerpt lines_around(int64_t line, std::string_view text) {
  constexpr int64_t kContextLines = 3;
  constexpr size_t kWidestLineBytes = 240;
  Excerpt excerpt = {.first_line = std::max<int64_t>(1, line - kContextLines)};
  int64_t number = 0;
  while (!text.empty() && number - kContextLines < line) {
    const std::string_view each = internal::take_field(text, '\n');
    if (++number >= excerpt.first_line)
      excerpt.lines.emplace_back(each.substr(0, kWidestLineBytes));
  }
  return number >= line ? excerpt : Excerpt();
}

}  // namespace

SourceTree::SourceTree(const std::filesystem::path& root) {
  std::error_code error;
  root_ = std::filesystem::canonical(root, error);
  if (error || !std::filesystem::is_directory(root_))
    internal::fail("the source root {} is not a folder", internal::quote(root.string()));
}

void SourceTree::annotate(GroupList& groups) const {
  constexpr size_t kMostExcerpts = 1000;
  Checkout checkout(root_, groups);
  size_t excerpts = 0;
  for (Group& group : groups) {
    checkout.relocate(group);
    const Frame* culprit = culprit_of(group.example);
    if (culprit != nullptr && culprit->line > 0 && group.is_present() &&
        group.source.lines.empty() && excerpts++ < kMostExcerpts) {
      group.source = lines_around(culprit->line, checkout.source_of(*culprit));
    }
  }
}

}  // namespace tensan::reporting
