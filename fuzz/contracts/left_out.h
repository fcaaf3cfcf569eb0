// What is not tried against the reference libraries, because of faults and habits of their own.
#pragma once

#include "tensan/contracts/call.h"

namespace tensan::fuzz {

bool is_left_out(const contracts::Routine& routine, contracts::Interface interface);
bool is_left_out(const contracts::Call& call);

}  // namespace tensan::fuzz
