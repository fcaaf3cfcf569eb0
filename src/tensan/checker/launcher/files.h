// The launcher's own files.
#pragma once

#include <string>
#include <string_view>

#include "tensan/base/descriptor.h"

namespace tensan::checker {

using internal::Descriptor;

// Takes the result of a system call, and makes the descriptor close-on-exec. If the call failed,
// throws an Error that starts with `doing`.
Descriptor keep_or_fail(int fd, std::string_view doing);

// The path by which another process can open the file while this one lives.
std::string path_for_others(const Descriptor& file);

}  // namespace tensan::checker
