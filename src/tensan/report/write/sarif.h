#pragma once

#include "tensan/report/groups.h"
#include "tensan/report/output.h"
#include "tensan/report/sources.h"

namespace tensan::reporting {

// SARIF 2.1.0, as GitHub's code scanning takes it. alerts.h says which groups it has.
void write_sarif(const GroupList& groups, const SourceTree& sources, const Output& out);

}  // namespace tensan::reporting
