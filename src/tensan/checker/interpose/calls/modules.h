// Tracks the modules that the process loads. Examining a module queries the loader, which could run
// constructors out of order while a module is starting. So a new module is examined only when a
// symbol is looked up in it, or when it calls a stub.
#pragma once

#include "tensan/checker/core/elf.h"

namespace tensan::checker {

// If `module` has not been examined yet, examines it and every other new module.
void notice_module(const Module& module);

}  // namespace tensan::checker
