#pragma once

#include <filesystem>

#include "tensan/report/groups.h"

namespace tensan::reporting {

// The checkout that a report is about, which need not be where the logs were made.
class SourceTree {
 public:
  explicit SourceTree(const std::filesystem::path& root);  // Throws Error.

  // Makes the paths of frames relative to the root where they are in it, and quotes the lines
  // around each fault.
  void annotate(GroupList& groups) const;

  const std::filesystem::path& root() const { return root_; }

 private:
  std::filesystem::path root_;
};

}  // namespace tensan::reporting
