// What makes two findings the same fault. docs/report.md states the rules for users.
#pragma once

#include <string>
#include <vector>

#include "tensan/report/finding.h"

namespace tensan::reporting {

class Signature {
 public:
  explicit Signature(const Finding& finding);

  // The same for every sighting of a fault in one version of its source.
  std::string key() const { return join(&Mark::exact); }

  // The same in other versions too, but shared by faults on different lines of a function.
  std::string stable_key() const { return join(&Mark::stable); }

  // Whether the report was incomplete, so that the whole of it might have given another key.
  bool is_partial() const { return is_partial_; }

  // Whether this partial signature agrees with `whole` as far as it goes.
  bool could_be(const Signature& whole) const;

  bool has_marks() const;

 private:
  // Stands for a frame or a subject.
  struct Mark {
    std::string exact;
    std::string stable;
    auto operator<=>(const Mark&) const = default;
  };
  using Marks = std::vector<Mark>;

  Marks mark_stack(const Finding& finding, size_t index);
  bool mark_recursion(const Stack& stack);
  std::string join(std::string Mark::* form) const;

  std::string kind_;
  std::vector<Marks> sides_;  // A race has two, in no particular order.
  bool is_partial_ = false;
};

// Whether the finding is a damaged workspace fence, which is detected only when the
// Workspace is destroyed.
bool is_damaged_fence(const Finding& finding);

// Whether `access`, which ASan reported as it happened, overran the workspace slice
// that `fence` names.
bool is_cause_of_damage(const Finding& access, const Finding& fence);

// The frame to show as the place of the fault, or null.
const Frame* culprit_of(const Finding& finding);

// For a race, the place of the other access. Otherwise null.
const Frame* rival_of(const Finding& finding);

}  // namespace tensan::reporting
