// Finds a signal handler that writes to a stream which the interrupted code is writing to.
#pragma once

#include "tensan/checker/core/elf.h"

namespace tensan::checker {

// Points the module's calls of printf and its relatives at our wrappers. Those are not exported,
// because a variadic call could not be passed on to another library's printf.
void watch_stream_calls(const Module& module);

}  // namespace tensan::checker
