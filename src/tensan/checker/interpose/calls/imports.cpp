#include "tensan/checker/interpose/calls/imports.h"

#include <algorithm>
#include <string>

#include "tensan/checker/core/routine_names.h"
#include "tensan/checker/interpose/blas/libraries.h"
#include "tensan/checker/interpose/runtime/loader.h"
#include "tensan/checker/interpose/runtime/slot_writer.h"
#include "tensan/checker/interpose/stubs/bindings.h"
#include "tensan/checker/interpose/stubs/stubs.h"

namespace tensan::checker {

// The cheap tests come first: most of a module's imports are C++ names, or too long.
bool may_be_unexported_routine(std::string_view symbol) {
  constexpr size_t kLongestSymbol = 48;
  return !symbol.starts_with('_') && symbol.size() <= kLongestSymbol && !stub_named(symbol) &&
         !routine_of(in_lower_case(symbol)).routine.empty();
}

bool is_defined_by_program(std::string_view symbol) {
  return Module(_r_debug.r_map->l_ld).find(symbol) != nullptr;
}

void pin_imports(const Module& module) {
  SlotWriter writer;
  module.for_each_import([&](const char* name, void** slot) {
    const std::optional<uint32_t> stub = stub_named(name);
    if (!stub || *stub < kFirstBlasStub || is_defined_by_program(name)) return;
    const bool is_unbound = module.contains(*slot);
    if (*slot != stub_address(*stub) && !is_unbound) return;
    if (void* const target = find_definition(module, name)) writer.write(slot, pin(*stub, target));
  });
}

void* catch_unexported(std::string_view symbol, void* target) {
  const Module library(target);
  if (!library || !may_be_unexported_routine(symbol) || !library.defines_function(symbol))
    return target;
  const std::string lower = in_lower_case(symbol);
  const RoutineName name = routine_of(lower);
  if ((name.is_bare && library.find(lower + "_") == nullptr) || !is_blas_library(library))
    return target;
  std::optional<uint32_t> stub = stub_named(lower);
  if (!stub && name.is_bare) stub = stub_named(lower + "_");
  // Only an all-lower-case or all-upper-case name is the Fortran routine. MKL_Domatadd, unlike
  // mkl_domatadd, is a C function.
  const bool is_respelt = symbol == lower || std::ranges::none_of(symbol, [](char letter) {
                            return letter >= 'a' && letter <= 'z';
                          });
  return stub && is_respelt ? pin(*stub, target) : pin_unchecked(name.routine, target);
}

void catch_unexported_imports(const Module& module) {
  SlotWriter writer;
  module.for_each_import([&](const char* name, void** slot) {
    if (!may_be_unexported_routine(name) || is_defined_by_program(name)) return;
    void* const target = module.contains(*slot) ? find_in_scope(module, name) : *slot;
    if (void* const stub = catch_unexported(name, target); stub != target) writer.write(slot, stub);
  });
}

}  // namespace tensan::checker
