// Reports the violations of a BLAS or LAPACK routine's contract.
#pragma once

#include <string>

#include "tensan/contracts/inspection.h"

namespace tensan::checker {

struct Circumstances {
  std::string remark = {};  // A further line for the message.
  bool is_proven = true;    // If false, the finding is only a warning.
  // If the library is still running, the call's return address. The reported stack starts there.
  const void* caller = nullptr;
};

// Returns false if the finding is suppressed.
bool report_violation(const contracts::Call& call, const contracts::Violation& violation,
                      const Circumstances& circumstances);
void report_illegal_layout(const contracts::Call& call, int layout);

// For one of the lists that describe a batch. `position` counts from 1.
void report_short_list(const contracts::Call& call, size_t position, std::string_view name,
                       const void* list, int64_t entries, contracts::Room room);

}  // namespace tensan::checker
