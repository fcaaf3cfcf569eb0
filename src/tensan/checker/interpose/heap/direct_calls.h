// Brings back to the checker the calls that would go straight to glibc's allocator: those of a
// plugin that was loaded with RTLD_DEEPBIND, and those through dlsym. glibc could not free a guarded
// block, and would resize any other without its canary.
#pragma once

#include <string_view>

#include "tensan/checker/core/elf.h"

namespace tensan::checker {

// Call it for each new module, and then redirect_allocator_imports for each.
void note_rival_allocator(const Module& module);
void redirect_allocator_imports(const Module& module);

// Whether dlsym should give one of our functions in place of glibc's `name`.
bool is_redirected(std::string_view name);

// Our function, if `target` is glibc's `name`. Otherwise `target`.
void* redirected(std::string_view name, void* target);

}  // namespace tensan::checker
