// What a run has found. docs/nightly.md describes its JSON form.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tensan/nightly/plan.h"
#include "tensan/report/groups.h"

namespace tensan::nightly {

// When shards disagree about a stage, the outcome that is later in this list wins.
enum class Outcome : uint8_t {
  kNotSelected,
  kOnOtherShard,
  kShardMissing,
  kNotReached,
  kBlocked,
  kOutOfTime,
  kInterrupted,
  kPassed,
  kFailed,
  kHung,
};

struct OutcomeInfo {
  std::string_view name;
  std::string_view result;  // "passed", "failed" or "skipped".
  bool leaves_a_gap;        // Whether this outcome makes the run incomplete.
};
const OutcomeInfo& info_of(Outcome outcome);
Outcome parse_outcome(std::string_view name);  // Throws Error.

struct Tally {
  int64_t passed = 0;
  int64_t failed = 0;
  int64_t skipped = 0;
};

inline constexpr std::string_view kCaught = "caught";
inline constexpr std::string_view kMissed = "missed";
inline constexpr std::string_view kFalseAlarm = "false alarm";

struct FuzzFigures {
  struct Point {
    double seconds = 0;
    int64_t edges = 0;
  };

  int64_t inputs = 0;
  int64_t inputs_per_second = 0;
  int64_t corpus_inputs = 0;
  std::vector<Point> coverage = {};
};

struct Covered {
  double percent() const;

  int64_t covered = 0;
  int64_t total = 0;
};

struct Coverage {
  Covered lines;
  Covered branches;
};

// A planted fault that no test caught.
struct Survivor {
  std::string description;
  std::string diff = {};
};

struct Stage {
  bool has_failed() const { return outcome >= Outcome::kFailed; }

  std::string name;
  Kind kind = Kind::kCheck;
  Outcome outcome = Outcome::kNotReached;
  double seconds = 0;
  std::string note = {};
  std::string log = {};      // Relative to the report.
  bool is_complete = false;  // Whether it made all its checks, even if some failed.

  std::map<std::string, Tally> suites = {};
  std::map<std::string, std::string> specimens = {};
  std::map<std::string, double> search_seconds = {};  // For each fuzzer to find its specimen.
  std::optional<FuzzFigures> fuzzing = {};
  std::map<std::string, Coverage> folders = {};
  std::vector<Survivor> survivors = {};
};

enum class Verdict : uint8_t { kPassed, kIncomplete, kFailed };
std::string_view to_string(Verdict verdict);

struct Summary {
  Verdict verdict() const;

  std::string revision;
  std::string started;  // "2026-01-31T02:00:00Z".
  std::string shard;    // "1/2", or empty.
  double seconds = 0;
  std::vector<Stage> stages;
  reporting::GroupList findings;
};

std::string to_json_text(const Summary& summary);

// Throws Error, naming the file.
Summary read_summary(const std::string& path);

// "45 s", "12 min 5 s" or "2 h 3 min".
std::string format_duration(double seconds);

}  // namespace tensan::nightly
