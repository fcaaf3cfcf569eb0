#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <unordered_map>

#include "tensan/report/groups.h"

namespace tensan::reporting {

// The checkout that a report is about, which need not be where the logs were made.
class SourceTree {
 public:
  explicit SourceTree(const std::filesystem::path& root);  // Throws Error.

  // Makes the paths of frames relative to the root where they are in it, and quotes the lines
  // around each fault.
  void annotate(GroupList& groups);

 private:
  void relocate(Frame& frame);
  std::optional<std::string> find(const std::string& path) const;
  Excerpt quote_lines(const Frame& frame) const;

  std::filesystem::path root_;
  std::unordered_map<std::string, std::optional<std::string>> found_;
};

}  // namespace tensan::reporting
