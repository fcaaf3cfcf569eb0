// Harnesses for the text parsers. A specimen uses the last argument to inject a fault.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "tensan/diag/options_internal.h"
#include "tensan/diag/output/suppressions.h"
#include "tensan/report/read/log_reader.h"

namespace tensan::fuzz {

// Options are refused with an Error, or read back the same once they have been written.
void fuzz_options(std::span<const uint8_t> input,
                  std::string (*format)(const Options&) = internal::format_options);

// Checks that a file gives the same result in UTF-8 and UTF-16, and that patterns match as a simple
// reference matcher does.
void fuzz_suppressions(std::span<const uint8_t> input,
                       bool (*matches)(std::string_view pattern,
                                       std::string_view text) = internal::pattern_matches);

// Checks that a log gives the same groups whatever the block size, and with CRLF or colour codes.
// The groups must survive a round trip through JSON, and none of their text may become markup.
void fuzz_log(std::span<const uint8_t> input,
              void (*feed)(reporting::LogReader&, std::string_view block) = nullptr);

}  // namespace tensan::fuzz
