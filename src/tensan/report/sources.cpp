#include "tensan/report/sources.h"

#include <algorithm>

#include "tensan/diag/fail.h"
#include "tensan/diag/text.h"
#include "tensan/diag/text_file.h"
#include "tensan/report/frames.h"
#include "tensan/report/read/scan.h"
#include "tensan/report/signature.h"

namespace tensan::reporting {
namespace {

namespace fs = std::filesystem;

// Whoever wrote a log chose its paths, and a report is passed around. So it quotes only source
// code, and only from inside the root.
bool is_source_code(const fs::path& path) {
  return is_any(path.extension().string(),
                {".c",   ".cc",  ".cpp", ".cxx", ".c++", ".C",   ".h",   ".hh",  ".hpp",
                 ".hxx", ".inc", ".inl", ".ipp", ".tcc", ".def", ".cu",  ".cuh", ".f",
                 ".F",   ".f90", ".F90", ".m",   ".mm",  ".py",  ".pyx", ".rs",  ".S"});
}

}  // namespace

SourceTree::SourceTree(const fs::path& root) {
  std::error_code error;
  root_ = fs::canonical(root, error);
  if (error || !fs::is_directory(root_))
    internal::fail("the source root {} is not a folder", internal::quote(root.string()));
}

void SourceTree::annotate(GroupList& groups) {
  constexpr size_t kMostExcerpts = 1000;
  size_t excerpts = 0;
  for (Group& group : groups) {
    relocate(group.example.place);
    for (Stack& stack : group.example.stacks) {
      for (Frame& frame : stack.frames) relocate(frame);
    }
    const Frame* culprit = culprit_of(group.example);
    if (culprit != nullptr && group.is_present() && group.source.lines.empty() &&
        excerpts++ < kMostExcerpts) {
      group.source = quote_lines(*culprit);
    }
  }
}

void SourceTree::relocate(Frame& frame) {
  if (frame.file.empty() || is_in_libc(frame) || is_installed(frame)) return;
  const auto [entry, is_new] = found_.try_emplace(frame.file);
  if (is_new) entry->second = find(frame.file);
  if (entry->second) frame.file = *entry->second;
}

// The longest end of the path that names a file under the root.
std::optional<std::string> SourceTree::find(const std::string& path) const {
  const std::string normal = fs::path(path).lexically_normal();
  const bool is_system =
      starts_with_any(normal, {"/usr/include/", "/usr/lib/", "/usr/local/include/"});
  if (is_system || has(normal, "/include/c++/") || normal.find('\0') != normal.npos)
    return std::nullopt;
  std::error_code error;
  const auto inside_root = [&](const fs::path& candidate) -> std::optional<std::string> {
    const fs::path relative = fs::canonical(candidate, error).lexically_relative(root_);
    if (error || relative.empty() || *relative.begin() == ".." ||
        !fs::is_regular_file(candidate, error))
      return std::nullopt;
    return relative.string();
  };
  if (auto relative = inside_root(root_ / normal)) return relative;
  for (std::string_view rest = after(normal, "/"); !rest.empty(); rest = after(rest, "/")) {
    if (auto relative = inside_root(root_ / rest)) return relative;
  }
  return std::nullopt;
}

Excerpt SourceTree::quote_lines(const Frame& frame) const {
  constexpr int64_t kContextLines = 3;
  constexpr size_t kLargestFileBytes = size_t{8} << 20;
  constexpr size_t kWidestLineBytes = 240;
  const std::optional<std::string> file = frame.line > 0 ? find(frame.file) : std::nullopt;
  if (!file || !is_source_code(*file)) return {};
  std::string text;
  try {
    text = internal::read_text_file(root_ / *file, kLargestFileBytes);
  } catch (const Error&) {
    return {};  // The finding stands without its lines.
  }
  Excerpt excerpt = {.first_line = std::max<int64_t>(1, frame.line - kContextLines)};
  std::string_view rest = text;
  int64_t number = 0;
  while (!rest.empty() && number - kContextLines < frame.line) {
    const std::string_view line = internal::take_field(rest, '\n');
    if (++number >= excerpt.first_line)
      excerpt.lines.emplace_back(line.substr(0, kWidestLineBytes));
  }
  return number >= frame.line ? excerpt : Excerpt();
}

}  // namespace tensan::reporting
