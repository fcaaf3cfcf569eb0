// The functions on Options that are not part of the public interface.
#pragma once

#include <string>

#include "tensan/diag/options.h"

namespace tensan::internal {

// Returns `options` if every value is legal. Otherwise throws the Error that parse_options would.
Options validated(const Options& options);

// The seed, and whatever differs from the defaults, as TENSAN_OPTIONS.
std::string format_options(const Options& options);

// Ends the process with a message and status 2.
[[noreturn]] void refuse_options(std::string_view problem) noexcept;

inline double report_timeout_seconds() noexcept { return options().report_timeout_ms / 1e3; }

}  // namespace tensan::internal
