// Which definition a stub stands for. That depends on who calls it: a process can have several
// libraries with the same symbols, each seen by its own users.
#pragma once

#include <cstdint>

#include "tensan/preload/support/elf.h"

namespace tensan::preload {

class BlasRoutine;

// The trampoline knows the places of the first four.
struct Binding {
  const void* callers_begin;
  const void* callers_end;
  const Binding* next;
  void* shortcut;  // The target, if there is nothing to do first.

  uint32_t stub;  // The named one.
  void* target;
  const BlasRoutine* routine;  // Null for OpenMP, and for a call that cannot be read.
  bool has_pool;               // For kPoolStub: whether the threads are OpenBLAS's own.
};

// `caller` is any address in the calling module.
const Binding& binding_for(uint32_t stub, const void* caller);

// A function that checks its calls as `stub` does and then goes to `target`, whoever calls it.
// If no stub is left for that, `target` itself.
void* pin(uint32_t stub, void* target);

// Call it when a module has been unloaded.
void forget_bindings();

}  // namespace tensan::preload
