// Telling a fault's reports in one run from, and matching them with, those in another.
#pragma once

#include <cstdint>
#include <string_view>

#include "tensan/report/groups.h"

namespace tensan::reporting {

// The same in every release.
uint64_t stable_hash(std::string_view text);

// A fingerprint is "HASH:N". Faults that differ only in their lines are numbered from the top.
void assign_fingerprints(GroupList& groups);

// Marks each group new or known, and adds the earlier ones that are gone as fixed, with a count of
// 0. A known fault keeps its fingerprint. The new come first.
void compare_with_baseline(GroupList& groups, GroupList baseline);

}  // namespace tensan::reporting
