// Queries of the dynamic loader. They may take its locks, and must be made inside an OwnWork.
#pragma once

#include "tensan/checker/core/elf.h"

namespace tensan::checker {

// Calls `visit` for each module that is fully loaded, in order, while none can be unloaded. It may
// be nested.
void for_each_module(void (*visit)(const Module& module, const void* context), const void* context);

template <class Visit>
void for_each_module(const Visit& visit) {
  constexpr auto kCall = [](const Module& module, const void* context) {
    (*static_cast<const Visit*>(context))(module);
  };
  for_each_module(kCall, &visit);
}

// The list lies partly on the heap, so a long overrun can reach it. A walk would then crash.
bool is_module_list_damaged();

// Call these around a fork. Otherwise a child could inherit the loader's lock,
// held by for_each_module.
void stop_module_walks();
void resume_module_walks(bool in_child);

// Call it before the program can have loaded a library. Later calls do nothing.
void note_startup_modules();

// The definition in `module` or in a library that it depends on, or null.
void* find_among_dependencies(const Module& module, const char* name);

// The definition that `caller` would have been bound to without this library, or null.
void* find_in_scope(const Module& caller, const char* name);

// As find_in_scope, but falls back on the first definition in any module, because a tail call can
// hide the true caller.
void* find_definition(const Module& caller, const char* name);

}  // namespace tensan::checker
