#include "tensan/nightly/folding.h"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "tensan/report/fingerprint.h"
#include "tensan/report/operators.h"
#include "tensan/report/signature.h"

namespace tensan::nightly {
namespace {

using namespace reporting;

// Each finding is compared with all the others.
constexpr size_t kMostFolded = 2000;

// Whether it says only that a test went wrong, and not why.
bool is_symptom(const Finding& finding) {
  return is_any(finding.kind.name, {"failed-test", "SEGV", "ABRT", "BUS", "deadly-signal"}) ||
         finding.tool == "glibc";
}

struct Member {
  Member(Group& whole, const std::set<std::string>& known_keys)
      : group(&whole), key(Signature(whole.example).key()), is_known(known_keys.contains(key)) {
    if (const Frame* place = culprit_of(whole.example); place != nullptr && place->line > 0)
      line = location_of(*place);
    for (const Frame* frame : {culprit_of(whole.example), rival_of(whole.example)}) {
      if (frame != nullptr && frame->line > 0) lines.insert(location_of(*frame));
      if (frame != nullptr) functions.insert(frame->function);
    }
  }

  const Finding& finding() const { return group->example; }

  // The best comes first, and stands for the rest.
  auto rank() const {
    return std::tuple(is_symptom(finding()), finding().kind.name == "failed-test", !is_known,
                      finding().tool != "AddressSanitizer", std::string_view(key));
  }

  Group* group;
  std::string key;
  bool is_known;
  std::string line;             // Where it is, if that is known.
  std::set<std::string> lines;  // With a race's other side.
  std::set<std::string> functions;
};

bool is_same_fault(const Member& best, const Member& other) {
  const Finding& cause = best.finding();
  const Finding& effect = other.finding();
  const auto shared =
      static_cast<size_t>(std::ranges::count_if(other.group->tests, [&](const std::string& test) {
        return std::ranges::count(best.group->tests, test) > 0;
      }));
  if (cause.kind.severity != effect.kind.severity || cause.kind.name == "failed-test" ||
      !may_be_same_operator(cause.operator_name, effect.operator_name)) {
    return false;
  }
  // A leak breaks nothing else.
  if (is_symptom(effect) && shared > 0 && shared == other.group->tests.size())
    return cause.kind.name != "memory-leak";
  const bool has_race = cause.kind.name == "data-race" || effect.kind.name == "data-race";
  if (cause.tool != effect.tool && shared > 0 && !has_race)
    return !best.line.empty() && best.line == other.line;
  if (best.lines.empty() || best.lines != other.lines) return false;
  // Two reports from one run of a test are two faults, such as leaks that share an allocator. But
  // a pair of lines may race many times.
  return cause.kind.name == effect.kind.name && best.functions == other.functions &&
         (shared == 0 || has_race) &&
         (cause.tool != kTensan || before(cause.message, " (") == before(effect.message, " (")) &&
         (cause.subject == effect.subject || cause.kind.name == "failed-stage");
}

}  // namespace

void fold_same_faults(GroupList& findings, GroupList& baseline) {
  std::set<std::string> known_keys;
  for (const Group& group : baseline) {
    if (group.status != Status::kFixed) known_keys.insert(Signature(group.example).key());
  }
  std::vector<Member> members;
  for (Group& group : findings) {
    if (members.size() < kMostFolded) members.emplace_back(group, known_keys);
  }
  std::ranges::sort(members, {}, &Member::rank);

  std::set<std::string> folded_keys;
  for (auto other = members.begin(); other != members.end(); ++other) {
    const auto best = std::find_if(members.begin(), other, [&](const Member& each) {
      return each.group->is_present() && is_same_fault(each, *other);
    });
    if (best == other) continue;
    if (other->key != best->key) folded_keys.insert(other->key);
    Finding example = best->finding();
    absorb(*best->group, std::exchange(*other->group, {.example = {}, .count = 0}));
    best->group->example = std::move(example);
  }
  std::erase_if(findings, [](const Group& group) { return !group.is_present(); });
  std::erase_if(baseline, [&](const Group& group) {
    return folded_keys.contains(Signature(group.example).key());
  });
  assign_fingerprints(findings);
}

}  // namespace tensan::nightly
