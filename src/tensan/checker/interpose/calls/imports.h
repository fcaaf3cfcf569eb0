// Points a module's imports at pinned stubs, where exporting a symbol would not do.
#pragma once

#include "tensan/checker/core/elf.h"

namespace tensan::checker {

// A tail call hides which module it comes from. So if two libraries define a routine, each calling
// module gets its own stubs.
void pin_imports(const Module& module);

// Intercepts the module's calls of routines that the checker does not export. Some have no
// contract, and their calls are only counted. Others have a name such as `dgemm` or `DGEMM`, which
// we cannot export because any program may use it for a function or a variable of its own.
void catch_unexported_imports(const Module& module);

// The program's own definition comes before every library's.
bool is_defined_by_program(std::string_view symbol);

// Whether, judging by its name alone, the symbol could be such a routine.
bool may_be_unexported_routine(std::string_view symbol);

// The stub for such a routine, or `target` itself if it is not one.
void* catch_unexported(std::string_view symbol, void* target);

}  // namespace tensan::checker
