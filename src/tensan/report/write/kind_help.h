// What a kind of finding means and what to do about it, for tensan's kinds and other tools'.
#pragma once

#include <string>

#include "tensan/report/finding.h"

namespace tensan::reporting {

// Both are Markdown, without a final full stop.
struct KindHelp {
  std::string meaning;
  std::string cure;
};

KindHelp help_for(const Finding& finding);

}  // namespace tensan::reporting
