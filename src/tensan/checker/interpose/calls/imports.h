// Points a module's imports at pinned stubs, where exporting a symbol would not do.
#pragma once

#include "tensan/checker/core/elf.h"

namespace tensan::checker {

// A tail call hides which module it comes from. So if two libraries define a routine, each calling
// module gets its own stubs.
void pin_imports(const Module& module);

// Catches the routines that this library does not export. Some have no contract, and their calls
// are counted. Others go by a name such as `dgemm` or `DGEMM`, which any program may use for a
// function or a variable of its own.
void catch_unexported_imports(const Module& module);

// Whether the name alone allows it to be such a routine.
bool may_be_unexported_routine(std::string_view symbol);

// The stub for such a routine, or `target` itself if that is none.
void* catch_unexported(std::string_view symbol, void* target);

}  // namespace tensan::checker
