// Harnesses for the parsers of text. A last argument lets a specimen put a fault in their way.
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

// A file is read or refused alike in UTF-8 and UTF-16, and patterns match as a plain model says.
void fuzz_suppressions(std::span<const uint8_t> input,
                       bool (*matches)(std::string_view pattern,
                                       std::string_view text) = internal::pattern_matches);

// A log has the same groups in blocks of any size, and with CRLF and colour. They read back from
// their JSON, and none of their text becomes markup.
void fuzz_log(std::span<const uint8_t> input,
              void (*feed)(reporting::LogReader&, std::string_view block) = nullptr);

}  // namespace tensan::fuzz
