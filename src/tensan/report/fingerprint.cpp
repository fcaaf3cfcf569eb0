#include "tensan/report/fingerprint.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <tuple>

#include "tensan/base/text/text.h"
#include "tensan/report/operators.h"
#include "tensan/report/signature.h"

namespace tensan::reporting {
namespace {

struct Member {
  int64_t line;
  uint64_t key;
  std::string operator_name;
  Group* group;
};

// Groups with the same stable key, in line order.
using Families = std::map<uint64_t, std::vector<Member>>;

Families families_of(GroupList& groups) {
  Families families;
  for (Group& group : groups) {
    const Signature signature(group.example);
    const Frame* culprit = culprit_of(group.example);
    families[stable_hash(signature.stable_key())].push_back({culprit != nullptr ? culprit->line : 0,
                                                             stable_hash(signature.key()),
                                                             operator_of(group.example), &group});
  }
  for (auto& [hash, members] : families)
    std::ranges::sort(members, {}, [](const Member& each) {
      return std::tie(each.line, each.key, each.operator_name);
    });
  return families;
}

void number_the_rest(const Families& families, const std::set<std::string>& taken) {
  for (const auto& [hash, members] : families) {
    int number = 0;
    const auto give_number = [&](const Member& member) {
      std::string& fingerprint = member.group->fingerprint;
      while (fingerprint.empty()) {
        fingerprint = fmt::format("{:016x}:{}", hash, ++number);
        if (taken.contains(fingerprint)) fingerprint.clear();
      }
    };
    // Number one operator for each place first and the others last, so that another operator
    // failing at a known place does not renumber the other places.
    for (size_t i = 0; i < members.size(); ++i) {
      if (i == 0 || members[i].key != members[i - 1].key) give_number(members[i]);
    }
    std::ranges::for_each(members, give_number);
  }
}

// The text of the fault's source line. Empty if the source was not available.
std::string_view text_of_line(const Member& member) {
  const Excerpt& source = member.group->source;
  const int64_t index = member.line - source.first_line;
  if (index < 0 || index >= std::ssize(source.lines)) return {};
  return internal::trim(source.lines[static_cast<size_t>(index)]);
}

bool may_have_moved(const Member& now, const Member& old) {
  if (!text_of_line(now).empty() && !text_of_line(old).empty())
    return text_of_line(now) == text_of_line(old);
  // UBSan may name no function, so compare columns too: an edit above a fault does not
  // change its column.
  return now.key == old.key || now.group->example.place.column == old.group->example.place.column;
}

void pair(const Member& now, const Member& old) {
  if (now.group->status != Status::kNew || old.group->status != Status::kFixed) return;
  now.group->status = old.group->status = Status::kKnown;
  now.group->fingerprint = old.group->fingerprint;
}

// Matches this run's faults with the baseline's, the most certain matches first.
void pair_up(const std::vector<Member>& now, const std::vector<Member>& earlier) {
  if (std::ranges::equal(now, earlier, may_have_moved)) {
    for (size_t i = 0; i < now.size(); ++i) pair(now[i], earlier[i]);
    return;
  }
  std::map<uint64_t, const Member*> by_key;
  for (const Member& old : earlier) by_key.emplace(old.key, &old);
  const auto pair_by_line = [&](bool even_if_edited) {
    for (const Member& member : now) {
      const auto same = by_key.find(member.key);
      if (same != by_key.end() && (even_if_edited || may_have_moved(member, *same->second)))
        pair(member, *same->second);
    }
  };
  pair_by_line(/*even_if_edited=*/false);

  std::vector<Member> left = earlier;
  std::erase_if(left, [](const Member& old) { return old.group->status == Status::kKnown; });
  constexpr size_t kMostTried = 256;
  std::span<const Member> rest = left;
  for (const Member& member : now) {
    if (member.group->status != Status::kNew) continue;
    const std::span<const Member> tried = rest.first(std::min(kMostTried, rest.size()));
    const auto old = std::ranges::find_if(
        tried, [&](const Member& each) { return may_have_moved(member, each); });
    if (old == tried.end()) continue;
    pair(member, *old);
    rest = rest.subspan(static_cast<size_t>(old - tried.begin()) + 1);
  }
  pair_by_line(/*even_if_edited=*/true);
}

// A member with no operator name copies it from the other run's member at the same place.
void borrow_operators(std::vector<Member>& members, const std::vector<Member>& others) {
  std::map<uint64_t, std::string_view> by_key;
  for (const Member& other : others) by_key.emplace(other.key, other.operator_name);
  for (Member& member : members) {
    if (member.operator_name.empty()) member.operator_name = by_key[member.key];
  }
}

// Faults of different operators are never paired.
void pair_up_by_operator(std::vector<Member> now, std::vector<Member> earlier) {
  borrow_operators(now, earlier);
  borrow_operators(earlier, now);
  std::map<std::string_view, std::pair<std::vector<Member>, std::vector<Member>>> by_operator;
  for (const Member& member : now) by_operator[member.operator_name].first.push_back(member);
  for (const Member& old : earlier) by_operator[old.operator_name].second.push_back(old);
  for (const auto& [name, runs] : by_operator) pair_up(runs.first, runs.second);

  // A fault that is still unpaired may have moved, and have its operator named in only one run.
  const auto unpaired = [](std::vector<Member> members) {
    std::erase_if(members, [](const Member& each) { return each.group->status == Status::kKnown; });
    return members;
  };
  pair_up(unpaired(now), unpaired(by_operator[""].second));
  pair_up(unpaired(by_operator[""].first), unpaired(earlier));
}

}  // namespace

// FNV-1a.
uint64_t stable_hash(std::string_view text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char letter : text)
    __builtin_mul_overflow(hash ^ static_cast<uint8_t>(letter), uint64_t{0x100000001b3}, &hash);
  return hash;
}

void assign_fingerprints(GroupList& groups) {
  for (Group& group : groups) group.fingerprint.clear();
  number_the_rest(families_of(groups), {});
}

void compare_with_baseline(GroupList& groups, GroupList baseline) {
  std::erase_if(baseline, [](const Group& old) { return old.status == Status::kFixed; });
  std::set<std::string> taken;
  for (Group& old : baseline) {
    old.status = Status::kFixed;
    taken.insert(old.fingerprint);
  }
  for (Group& group : groups) {
    group.status = Status::kNew;
    group.fingerprint.clear();
  }
  const Families families = families_of(groups);
  Families earlier = families_of(baseline);
  for (const auto& [hash, members] : families) pair_up_by_operator(members, earlier[hash]);
  number_the_rest(families, taken);

  GroupList known;
  GroupList fresh;
  for (; !groups.empty(); groups.pop_front())
    (groups.front().status == Status::kNew ? fresh : known).push_back(std::move(groups.front()));
  groups = std::move(fresh);
  for (; !known.empty(); known.pop_front()) groups.push_back(std::move(known.front()));
  for (Group& old : baseline) {
    old.count = 0;
    if (old.status == Status::kFixed) groups.push_back(std::move(old));
  }
}

}  // namespace tensan::reporting
