#pragma once

#include "tensan/report/groups.h"
#include "tensan/report/write/text.h"

namespace tensan::reporting {

// SARIF 2.1.0. Fixed groups are left out, since code scanning shows every result as open.
void write_sarif(const GroupList& groups, const Output& out);

}  // namespace tensan::reporting
