// Which operator a finding is about. Operators may share a kernel adapter, and so
// have identical stacks.
#pragma once

#include <string>
#include <string_view>

#include "tensan/report/finding.h"

namespace tensan::reporting {

// Empty if the finding does not say.
std::string operator_of(const Finding& finding);

// Whether its stacks show that it happened in an operator's task, which has the operator's name.
bool is_in_operator(const Finding& finding);

// "svd" for "task 'svd gradient' was pushed here". Empty if the text names no task.
std::string operator_of_task(std::string_view text);

// Whether two findings with these operator names may be the same fault. An empty name matches any.
inline bool may_be_same_operator(std::string_view one, std::string_view other) {
  return one.empty() || other.empty() || one == other;
}

}  // namespace tensan::reporting
