#pragma once

#include "tensan/contracts/inspection.h"

namespace tensan::preload {

void report_violation(const contracts::Call& call, const contracts::Violation& violation);
void report_illegal_layout(const contracts::Call& call, int layout);

}  // namespace tensan::preload
