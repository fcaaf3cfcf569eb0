// Works out what a stub stands for, the first time that a module calls it.
#pragma once

#include "tensan/checker/interpose/stubs/bindings.h"

namespace tensan::checker {

// `caller` is any address in the calling module.
const Binding& binding_for(uint32_t stub, const void* caller);

// Ask only when the program is calling the target. Any call into a library may fix settings that
// the program has yet to choose, as MKL's first call fixes the width of its integers.
const Callee& callee_of(const Binding& binding);

}  // namespace tensan::checker
