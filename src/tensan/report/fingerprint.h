// Fingerprints identify a fault across runs, so that a run can be compared with a baseline.
#pragma once

#include <cstdint>
#include <string_view>

#include "tensan/report/groups.h"

namespace tensan::reporting {

// A hash that stays the same in every release of tensan.
uint64_t stable_hash(std::string_view text);

// A fingerprint is "HASH:N". Faults that differ only in their lines share the HASH, and are
// numbered in line order.
void assign_fingerprints(GroupList& groups);

// Marks each group as new or known, and adds the baseline's groups that no longer occur as fixed,
// with a count of 0. A known fault keeps its fingerprint. New groups are sorted first.
void compare_with_baseline(GroupList& groups, GroupList baseline);

}  // namespace tensan::reporting
