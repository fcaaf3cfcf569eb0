#include "tensan/report/fingerprint.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <tuple>

#include "tensan/diag/text.h"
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

// Empty if the source was not at hand.
std::string_view text_of_line(const Member& member) {
  const Excerpt& source = member.group->source;
  const int64_t index = member.line - source.first_line;
  if (index < 0 || index >= std::ssize(source.lines)) return {};
  return internal::trim(source.lines[static_cast<size_t>(index)]);
}

bool may_have_moved(const Member& now, const Member& old) {
  if (!text_of_line(now).empty() && !text_of_line(old).empty())
    return text_of_line(now) == text_of_line(old);
  // UBSan may name no function, but an edit above a fault leaves its column.
  return now.key == old.key || now.group->example.place.column == old.group->example.place.column;
}

void pair(const Member& now, const Member& old) {
  if (now.group->status != Status::kNew || old.group->status != Status::kFixed) return;
  now.group->status = old.group->status = Status::kKnown;
  now.group->fingerprint = old.group->fingerprint;
}

// The surest pairs are made first.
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
  for (const auto& [hash, members] : families) pair_up(members, earlier[hash]);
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
