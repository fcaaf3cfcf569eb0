// Throwing a formatted Error. Not public, because it would expose {fmt}.
#pragma once

#include <fmt/format.h>

#include "tensan/base/text/format.h"
#include "tensan/diag/error.h"

namespace tensan::internal {

[[noreturn]] void throw_formatted(fmt::string_view format, fmt::format_args args);

template <class... Args>
[[noreturn]] void fail(fmt::format_string<const Args&...> format, const Args&... args) {
  throw_formatted(format_text(format), fmt::make_format_args(args...));
}

}  // namespace tensan::internal
