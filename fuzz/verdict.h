#pragma once

#include <string>

#include "tensan/diag/report.h"

namespace tensan::fuzz {

// Reports a wrong-result at the caller.
[[gnu::noinline]] inline void report_wrong(std::string message) {
  internal::report({.kind = internal::kWrongResult,
                    .message = std::move(message),
                    .stacks = {internal::stack_at("", StackTrace::capture(1))}});
}

}  // namespace tensan::fuzz
