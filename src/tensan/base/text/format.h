// What differs between the releases of {fmt} that tensan builds with.
#pragma once

#include <fmt/format.h>

namespace tensan::internal {

// The text of a fmt::format_string. Release 10 added get(), and 12 deprecates the conversion.
template <class FormatString>
constexpr fmt::string_view format_text(const FormatString& format) {
  if constexpr (requires { format.get(); }) {
    return format.get();
  } else {
    return format;
  }
}

}  // namespace tensan::internal
