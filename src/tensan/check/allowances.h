// The fields by which a record can ask less of the audit. When a case fails, the audit tries each,
// so as to name the one that would allow it.
#pragma once

#include <string>
#include <vector>

#include "tensan/ops/record.h"

namespace tensan::internal {

struct Allowance {
  OpRecord record;     // With the field set.
  std::string advice;  // Names the field, and says when it is right to set it.
};

// The first that lets a case pass is the one to name.
std::vector<Allowance> allowances_for(const OpRecord& record);

}  // namespace tensan::internal
