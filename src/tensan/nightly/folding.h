// One fault shows in many ways in a nightly: under other callers, to other tools, and as a bare
// failure in a build that cannot see it. This makes them one finding.
#pragma once

#include "tensan/report/groups.h"

namespace tensan::nightly {

// A finding keeps the form that it has in `baseline`, so that it stays known. Its other forms are
// taken out of `baseline`, so that they do not seem to have been fixed.
void fold_same_faults(reporting::GroupList& findings, reporting::GroupList& baseline);

}  // namespace tensan::nightly
