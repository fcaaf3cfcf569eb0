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

// The facts about a function that can be learned only by calling into its library.
struct Callee {
  const BlasRoutine* routine;  // Null if we cannot read the call's arguments.
  bool is_unchecked;           // True if `routine` is null although the function is BLAS or LAPACK.
  bool has_pool;               // For kPoolStub: whether the threads are OpenBLAS's own.
};

// The trampolines hard-code the offsets of the first four members.
struct Binding {
  const void* callers_begin;
  const void* callers_end;
  const Binding* next;
  void* shortcut;  // The target, if there is nothing to do first.

  uint32_t stub;  // For a pinned stub's binding, the stub that it behaves as.
  void* target;
  contracts::Name name;  // For kUncheckedStub.
  mutable std::atomic<const Callee*> known_callee;
};

static_assert(offsetof(Binding, next) == 16 && offsetof(Binding, shortcut) == 24);

// `caller` is any address in the calling module. Null if that module has not called
// the stub before.
const Binding* find_binding(uint32_t stub, const void* caller);

struct Callers {
  const void* begin;
  const void* end;
  bool go_unchecked;  // True for a BLAS library's internal calls.
};
const Binding& add_binding(uint32_t stub, void* target, const Callers& callers);

// Returns a pinned stub: one that checks calls as `stub` does and then always goes to `target`,
// whoever calls it. If the pinned stubs have run out, returns `target` itself.
void* pin(uint32_t stub, void* target);

// The same for a routine without a contract, whose calls are only counted.
void* pin_unchecked(std::string_view routine, void* target);

// Call it when a module has been unloaded.
void forget_bindings();

}  // namespace tensan::checker
