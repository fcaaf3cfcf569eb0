// Keeps up with what the process loads. This asks the loader, which could run constructors out of
// turn while a module is starting. So a new module is noticed when a symbol is taken from it, or
// when it makes a call.
#pragma once

#include "tensan/checker/core/elf.h"

namespace tensan::checker {

// Looks at every module that has not been looked at, if this is one of them.
void notice_module(const Module& module);

}  // namespace tensan::checker
