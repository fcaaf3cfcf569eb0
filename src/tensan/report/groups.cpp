#include "tensan/report/groups.h"

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include "tensan/diag/fail.h"
#include "tensan/report/fingerprint.h"
#include "tensan/report/operators.h"
#include "tensan/report/signature.h"

namespace tensan::reporting {
namespace {

size_t bytes_of(const Finding& finding) {
  size_t bytes = finding.message.size() + finding.hint.size() + finding.call.size();
  for (const Stack& stack : finding.stacks) {
    for (const Frame& frame : stack.frames)
      bytes += sizeof(Frame) + frame.function.size() + frame.file.size() + frame.module.size();
  }
  return bytes;
}

// Ranks a group's possible examples. The best is complete, can be replayed, and has a stack.
auto merit(const Finding& finding) {
  return std::tuple(!finding.is_cut_short, finding.replay.size(), !finding.stacks.empty());
}

// A limit on the groups to try merging, since each is compared with all the others.
constexpr size_t kMostJoiningGroups = 1000;

// Merges `vague` into `exact`, which keeps its own example. `vague` is left empty.
void join(Group& vague, Group& exact) {
  vague.example.is_cut_short = true;
  if (exact.example.operator_name.empty())
    exact.example.operator_name = vague.example.operator_name;
  absorb(exact, std::exchange(vague, {.example = {}, .count = 0}));
}

void remove_empty(GroupList& groups) {
  std::erase_if(groups, [](const Group& group) { return !group.is_present(); });
}

bool may_share_operator(const Group& one, const Group& other) {
  return may_be_same_operator(one.example.operator_name, other.example.operator_name);
}

// A test may hit an operator's fault without naming the operator. Such a report joins the commonest
// group that has the same frames.
void merge_groups_without_operator(GroupList& groups) {
  std::unordered_map<uint64_t, Group*> commonest;
  for (Group& group : groups) {
    if (group.example.operator_name.empty()) continue;
    Group*& best = commonest[stable_hash(Signature(group.example).key())];
    if (best == nullptr || group.count > best->count) best = &group;
  }
  if (commonest.empty()) return;
  for (Group& group : groups) {
    if (!group.example.operator_name.empty()) continue;
    const auto named = commonest.find(stable_hash(Signature(group.example).key()));
    if (named == commonest.end()) continue;
    group.example.operator_name = named->second->example.operator_name;
    absorb(*named->second, std::exchange(group, {.example = {}, .count = 0}));
  }
  remove_empty(groups);
}

// A truncated report joins the commonest fault that it could be. If only its kind is known, it
// joins only when exactly one fault matches.
void merge_partial_groups(GroupList& groups) {
  struct Partial {
    Signature signature;
    Group* group;
    Group* match = nullptr;
    int matches = 0;
  };
  std::vector<Partial> partials;
  for (Group& group : groups) {
    if (Signature signature(group.example);
        signature.is_partial() && partials.size() < kMostJoiningGroups) {
      partials.push_back({std::move(signature), &group});
    }
  }
  if (partials.empty()) return;
  for (Group& group : groups) {
    const Signature whole(group.example);
    for (Partial& partial : partials) {
      if (whole.is_partial() || !partial.signature.could_be(whole) ||
          !may_share_operator(*partial.group, group)) {
        continue;
      }
      ++partial.matches;
      if (partial.match == nullptr || group.count > partial.match->count) partial.match = &group;
    }
  }
  for (Partial& partial : partials) {
    if (partial.matches == 0 || (partial.matches > 1 && !partial.signature.has_marks())) continue;
    join(*partial.group, *partial.match);
  }
  remove_empty(groups);
}

// Merges each damaged workspace fence into ASan's report of the overrun that caused it. ASan stops
// the overrun at its own line, but other builds see only the damage.
void merge_damaged_fences(GroupList& groups) {
  size_t fences = 0;
  for (Group& fence : groups) {
    if (!is_damaged_fence(fence.example) || ++fences > kMostJoiningGroups) continue;
    Group* cause = nullptr;
    for (Group& group : groups) {
      if (is_cause_of_damage(group.example, fence.example) && may_share_operator(group, fence) &&
          (cause == nullptr || group.count > cause->count)) {
        cause = &group;
      }
    }
    if (cause != nullptr) join(fence, *cause);
  }
  if (fences > 0) remove_empty(groups);
}

}  // namespace

std::string_view to_string(Status status) {
  constexpr std::array kNames = {"", "new", "known", "fixed", "unchecked"};
  return kNames[static_cast<size_t>(status)];
}

void absorb(Group& group, Group&& other) {
  if (__builtin_add_overflow(group.count, other.count, &group.count)) group.count = INT64_MAX;
  for (Origin& origin : other.seen_in) {
    const bool is_listed = std::ranges::count(group.seen_in, origin.log, &Origin::log) > 0;
    if (!is_listed && group.seen_in.size() < Group::kMostOrigins)
      group.seen_in.push_back(std::move(origin));
  }
  for (std::string& test : other.tests) {
    if (std::ranges::count(group.tests, test) == 0 && group.tests.size() < Group::kMostTests)
      group.tests.push_back(std::move(test));
  }
  if (merit(other.example) > merit(group.example)) {
    group.example = std::move(other.example);
    group.source = std::move(other.source);
  }
}

void Groups::add(Group&& group) {
  group.example.operator_name = operator_of(group.example);
  const uint64_t key =
      stable_hash(Signature(group.example).key() + '\0' + group.example.operator_name);
  if (const auto known = by_key_.find(key); known != by_key_.end()) {
    Group& first = groups_[known->second];
    if (merit(group.example) > merit(first.example)) fit_in_memory(group.example);
    return absorb(first, std::move(group));
  }
  if (groups_.size() == kMostGroups)
    internal::fail("there are more than {} different findings", kMostGroups);
  fit_in_memory(group.example);
  by_key_.emplace(key, groups_.size());
  groups_.push_back(std::move(group));
}

// Once the examples have used up their memory budget, later ones keep only the frames that
// their keys need.
void Groups::fit_in_memory(Finding& finding) {
  constexpr size_t kWholeExampleBytes = size_t{16} << 20;
  if (kept_bytes_ > kWholeExampleBytes) {
    const std::string key = Signature(finding).key();
    for (size_t most = 1; most < kMostFrames; ++most) {
      Finding shorter = finding;
      for (Stack& stack : shorter.stacks) stack.frames.resize(std::min(most, stack.frames.size()));
      if (Signature(shorter).key() != key) continue;
      finding = std::move(shorter);
      break;
    }
  }
  for (Stack& stack : finding.stacks) stack.frames.shrink_to_fit();
  kept_bytes_ += bytes_of(finding);
  constexpr size_t kMostBytes = size_t{48} << 20;
  if (kept_bytes_ > kMostBytes)
    internal::fail("its different findings take more than {} MiB", kMostBytes >> 20);
}

GroupList Groups::take() {
  GroupList groups = std::move(groups_);
  *this = {};
  merge_groups_without_operator(groups);
  merge_partial_groups(groups);
  merge_damaged_fences(groups);
  for (Group& group : groups) group.status = Status::kUncompared;
  assign_fingerprints(groups);
  std::ranges::sort(groups, {}, [](const Group& group) {
    return std::tuple(!group.is_present_error(), -group.count,
                      std::string_view(group.example.kind.name),
                      std::string_view(group.fingerprint));
  });
  return groups;
}

}  // namespace tensan::reporting
