// What an audit really tested. An operator passes only if each check that applies tested something.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <string>

#include "tensan/check/checks.h"

namespace tensan::internal {

using CheckSet = std::bitset<kChecks.size()>;

// The cases on which one check tested something. A case's size is that of its largest operand.
struct Reach {
  void add(const Subject& subject);  // Ignores a case whose data or outputs have no element.

  int64_t cases = 0;
  int64_t least_elements = 0;
  int64_t most_elements = 0;
};
using Reaches = std::array<Reach, kChecks.size()>;

CheckSet applicable_checks(const OpRecord& record);
CheckSet unexercised_checks(const Reaches& reaches);

// These report a nothing-checked finding if no requested check applies, or if a
// check tested nothing.
void expect_some_to_apply(const OpRecord& record, CheckSet asked);
void expect_exercised(const OpRecord& record, CheckSet checks, const Reaches& reaches);

// Indented lines that say which sizes each check reached, and which did not apply or were left out.
std::string summarize(const OpRecord& record, CheckSet chosen, const Reaches& reaches);

}  // namespace tensan::internal
