// What `tensan check` does beyond check.h.
#pragma once

#include <functional>
#include <span>

#include "tensan/check/case.h"
#include "tensan/check/reach.h"

namespace tensan::internal {

// Throws Error for an option that is out of range.
void validate(const CheckOptions& options);

using AuditDone = std::function<void(const OpRecord& record, bool passed, const Reaches& reaches)>;

// Audits `jobs` operators at a time, and calls `done` for each in order.
void check_operators(std::span<const OpRecord* const> records, const CheckOptions& options,
                     int jobs, const AuditDone& done);

// As check_operator, for one case.
bool check_and_shrink(const OpRecord& record, const Case& source, const CheckOptions& options);

// Audits the case that a fuzzer's input stands for, in this process.
void fuzz_operators(std::span<const OpRecord* const> records, std::span<const uint8_t> input,
                    const CheckOptions& options);

}  // namespace tensan::internal
