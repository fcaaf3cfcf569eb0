#include "tensan/checker/interpose/calls/resolve.h"

#include "tensan/checker/interpose/blas/libraries.h"
#include "tensan/checker/interpose/blas/routine.h"
#include "tensan/checker/interpose/calls/modules.h"
#include "tensan/checker/interpose/runtime/loader.h"
#include "tensan/checker/interpose/runtime/other_stack.h"
#include "tensan/checker/interpose/runtime/own_memory.h"
#include "tensan/checker/interpose/runtime/session.h"
#include "tensan/checker/interpose/stubs/bypass.h"
#include "tensan/checker/interpose/stubs/stubs.h"

namespace tensan::checker {
namespace {

[[gnu::noinline]] const Binding& bind(uint32_t stub, const void* caller) {
  constexpr uintptr_t kPageBytes = 4096;
  start_session();
  const OwnWork own_work;
  const Module module(caller);
  notice_module(module);
  const std::string name = stub_name(stub);
  void* const target = find_definition(module, name.c_str());
  if (target == nullptr) fail_lookup(name.c_str());

  // Generated code is in no module, so its page stands for one. A caller inside this library means
  // that a routine which we forwarded to has made a tail call.
  const char* const page =
      static_cast<const char*>(caller) - (reinterpret_cast<uintptr_t>(caller) % kPageBytes);
  const bool is_internal =
      stub >= kFirstBlasStub && (module == Module::own() || is_blas_library(module));
  if (is_internal && module != Module::own()) bypass_stub(module, stub, target);
  return add_binding(
      stub, target,
      {module ? module.begin() : page, module ? module.end() : page + kPageBytes, is_internal});
}

[[gnu::noinline]] const Callee& probe_callee(const Binding& binding) {
  const uint32_t stub = binding.stub;
  const OwnWork own_work;
  const Module library(binding.target);
  Callee& found = make_permanent<Callee>();
  found.has_pool = stub == kPoolStub && find_pool_size(library, decorations()[0]) != nullptr;
  if (stub >= kFirstBlasStub && may_be_blas(library, blas_stub(stub))) {
    on_large_stack([&] { found.routine = BlasRoutine::make(blas_stub(stub), library); });
    found.is_unchecked = found.routine == nullptr;
    if (found.is_unchecked)
      note_unchecked_routine(
          contracts::routines()[blas_stub(stub).entry_point.routine].name.view());
  } else if (stub == kUncheckedStub) {
    found.is_unchecked = true;
    note_unchecked_routine(binding.name.view());
  }
  binding.known_callee.store(&found, std::memory_order_release);
  return found;
}

}  // namespace

const Binding& binding_for(uint32_t stub, const void* caller) {
  const Binding* binding = find_binding(stub, caller);
  if (binding == nullptr) on_large_stack([&] { binding = &bind(stub, caller); });
  return *binding;
}

const Callee& callee_of(const Binding& binding) {
  const Callee* const known = binding.known_callee.load(std::memory_order_acquire);
  return known != nullptr ? *known : probe_callee(binding);
}

}  // namespace tensan::checker
