#include "tensan/diag/error.h"

#include "tensan/diag/fail.h"

namespace tensan {

Error::Error(const std::string& message)
    : std::runtime_error(message), trace_(StackTrace::capture(/*skip=*/1)) {}

Error Error::in_context(std::string_view context) const {
  return {fmt::format("{}: {}", context, what()), trace_};
}

void internal::throw_formatted(fmt::string_view format, fmt::format_args args) {
  throw Error(fmt::vformat(format, args));
}

}  // namespace tensan
