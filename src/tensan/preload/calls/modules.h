// Keeps up with what the process loads. dlopen cannot be wrapped, since it searches on behalf of
// its caller, so new modules are noticed when a symbol is taken from one, or when one makes a call.
#pragma once

#include "tensan/preload/support/elf.h"

namespace tensan::preload {

// Looks at every module that has not been looked at, if this is one of them.
void notice_module(const Module& module);

}  // namespace tensan::preload
