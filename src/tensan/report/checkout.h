// Which of the paths in a log are the project's own files.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "tensan/report/groups.h"

namespace tensan::reporting {

// A log may come from another machine, so a path counts if an end of it names a file under the
// root. But a dependency may have a file of the same name. So this works out where the checkout was
// when the log was made, from all the log's frames, and accepts only the paths below that place.
class Checkout {
 public:
  // The root must be canonical.
  Checkout(std::filesystem::path root, const GroupList& groups);

  // Makes the project's paths relative to the root.
  void relocate(Group& group);

  // Whether a relocated frame is in one of the project's files.
  bool contains(const Frame& frame);

  // The text of a relocated frame's file. Empty unless it is the project's source code.
  std::string_view source_of(const Frame& frame);

 private:
  struct Match {
    std::string prefix;  // Where the checkout would have been. Empty for a relative path.
    std::string relative;
  };

  enum class Fit : uint8_t { kContradicts, kUnknown, kConfirms };

  // What a log's frames say of one prefix.
  struct Evidence {
    int64_t score = 0;
    bool is_confirmed = false;
    bool is_contradicted = false;
    bool has_folder = false;  // Whether more than a base name matched.
  };
  using Prefixes = std::map<std::string, Evidence>;

  const std::optional<Match>& match_of(const Frame& frame);
  std::optional<Match> find(const std::string& path) const;
  Fit fit_of(const Frame& frame, const Match& match);
  std::string_view text_of(const std::string& relative);
  std::optional<std::string> prefix_for(const Group& group);

  std::filesystem::path root_;
  std::map<std::string, std::optional<Match>> matches_;
  std::map<std::string, Fit> fits_;
  std::set<std::string> relocated_;
  std::map<std::string, std::string> texts_;
  size_t text_bytes_ = 0;
  std::map<std::string, Prefixes> prefixes_by_log_;
};

}  // namespace tensan::reporting
