// Which definition a stub stands for. That depends on who calls it: a process can have several
// libraries with the same symbols, each seen by its own users.
#pragma once

#include <atomic>
#include <cstdint>

#include <cstddef>
#include "tensan/checker/core/elf.h"
#include "tensan/contracts/contract.h"

namespace tensan::checker {

class BlasRoutine;

// What only calls into a library can tell of one of its functions.
struct Callee {
  const BlasRoutine* routine;  // Null for a call that cannot be read.
  bool is_unchecked;           // Whether it is a call of BLAS or LAPACK all the same.
  bool has_pool;               // For kPoolStub: whether the threads are OpenBLAS's own.
};

// The trampoline knows the places of the first four members.
struct Binding {
  const void* callers_begin;
  const void* callers_end;
  const Binding* next;
  void* shortcut;  // The target, if there is nothing to do first.

  uint32_t stub;  // The named one.
  void* target;
  contracts::Name name;  // For kUncheckedStub.
  mutable std::atomic<const Callee*> known_callee;
};

static_assert(offsetof(Binding, next) == 16 && offsetof(Binding, shortcut) == 24);

// `caller` is any address in the calling module. Null if that has not called the stub before.
const Binding* find_binding(uint32_t stub, const void* caller);

struct Callers {
  const void* begin;
  const void* end;
  bool go_unchecked;  // As a library's calls of itself do.
};
const Binding& add_binding(uint32_t stub, void* target, const Callers& callers);

// A function that checks its calls as `stub` does and then goes to `target`, whoever calls it.
// If no stub is left for that, `target` itself.
void* pin(uint32_t stub, void* target);

// The same for a routine without a contract, whose calls are only counted.
void* pin_unchecked(std::string_view routine, void* target);

// Call it when a module has been unloaded.
void forget_bindings();

}  // namespace tensan::checker
