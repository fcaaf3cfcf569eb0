#include "tensan/report/fingerprint.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "tensan/report/signature.h"

namespace tensan::reporting {
namespace {

struct Member {
  int64_t line;
  uint64_t key;
  Group* group;
};

// Groups with the same stable key, from the top of their file down.
using Families = std::map<uint64_t, std::vector<Member>>;

Families families_of(GroupList& groups) {
  Families families;
  for (Group& group : groups) {
    const Signature signature(group.example);
    const Frame* culprit = culprit_of(group.example);
    families[stable_hash(signature.stable_key())].push_back(
        {culprit != nullptr ? culprit->line : 0, stable_hash(signature.key()), &group});
  }
  for (auto& [hash, members] : families)
    std::ranges::sort(members, {},
                      [](const Member& each) { return std::tie(each.line, each.key); });
  return families;
}

void number_the_rest(const Families& families, const std::set<std::string>& taken) {
  for (const auto& [hash, members] : families) {
    int number = 0;
    for (const Member& member : members) {
      std::string& fingerprint = member.group->fingerprint;
      while (fingerprint.empty()) {
        fingerprint = fmt::format("{:016x}:{}", hash, ++number);
        if (taken.contains(fingerprint)) fingerprint.clear();
      }
    }
  }
}

// Those on the same line are paired first, unless all have moved together.
void pair_up(const std::vector<Member>& now, std::vector<Member> earlier) {
  const auto pair = [](const Member& member, Member& old) {
    member.group->status = Status::kKnown;
    member.group->fingerprint = old.group->fingerprint;
    old.group->status = Status::kKnown;
  };
  if (now.size() != earlier.size()) {
    std::map<uint64_t, Member*> by_key;
    for (Member& old : earlier) by_key.emplace(old.key, &old);
    for (const Member& member : now) {
      if (const auto same = by_key.extract(member.key)) pair(member, *same.mapped());
    }
    std::erase_if(earlier, [](const Member& old) { return old.group->status == Status::kKnown; });
  }
  auto next = earlier.begin();
  for (const Member& member : now) {
    if (member.group->status == Status::kNew && next != earlier.end()) pair(member, *next++);
  }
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
  for (const auto& [hash, members] : families) pair_up(members, std::move(earlier[hash]));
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
