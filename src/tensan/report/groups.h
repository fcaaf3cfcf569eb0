#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "tensan/report/finding.h"

namespace tensan::reporting {

// A fault's status compared with an earlier run.
enum class Status : uint8_t {
  kUncompared,
  kNew,
  kKnown,
  kFixed,
  kUnchecked,  // What found it in the earlier run did not run this time.
};

std::string_view to_string(Status status);

// The lines around a fault.
struct Excerpt {
  int64_t first_line = 0;
  std::vector<std::string> lines = {};
};

// Every sighting of one fault.
struct Group {
  static constexpr size_t kMostOrigins = 64;
  static constexpr size_t kMostTests = 1000;

  bool is_present() const { return count > 0; }
  bool is_present_error() const {
    return is_present() && example.kind.severity == Severity::kError;
  }

  Finding example;
  int64_t count = 1;
  std::vector<Origin> seen_in = {};  // The first sighting in each log.
  std::string fingerprint = {};
  Status status = Status::kUncompared;
  Excerpt source = {};
  std::vector<std::string> tests = {};  // In a nightly, the tests that met it.
};

// A deque, since a growing vector briefly needs memory for two copies.
using GroupList = std::deque<Group>;

class Groups {
 public:
  static constexpr size_t kMostGroups = 30'000;

  // Throws Error if there would be more than kMostGroups groups.
  void add(Group&& group);

  // Returns the groups, errors first and then by falling count, and leaves this object empty.
  GroupList take();

 private:
  void fit_in_memory(Finding& finding);

  GroupList groups_;
  std::unordered_map<uint64_t, size_t> by_key_;
  size_t kept_bytes_ = 0;
};

// Merges `other`, which is the same fault, into `group`.
void absorb(Group& group, Group&& other);

}  // namespace tensan::reporting
