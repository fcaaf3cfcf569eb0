#include "tensan/preload/calls/bindings.h"

#include <array>
#include <atomic>

#include "tensan/preload/blas/libraries.h"
#include "tensan/preload/blas/routine.h"
#include "tensan/preload/calls/modules.h"
#include "tensan/preload/calls/stubs.h"
#include "tensan/preload/heap/allocator.h"
#include "tensan/preload/support/loader.h"
#include "tensan/preload/support/other_stack.h"
#include "tensan/preload/support/own_memory.h"
#include "tensan/preload/support/session.h"

namespace tensan::preload {

// A list for each stub.
[[gnu::used]] constinit std::array<std::atomic<const Binding*>, kMostStubs> bindings asm(
    "tensan_bindings") = {};

namespace {

constinit std::atomic<uint32_t> next_pinned{kFirstPinnedStub};

Binding& make_binding(uint32_t stub, void* target) {
  Binding& binding = make_for_good<Binding>();
  binding.stub = stub;
  binding.target = target;
  if (stub >= kFirstBlasStub) track_heap_fully();
  return binding;
}

[[gnu::noinline]] const Binding& bind(uint32_t stub, const void* caller) {
  constexpr uintptr_t kPageBytes = 4096;
  start_session();
  const OwnWork own_work;
  const Module module(caller);
  notice_module(module);
  const std::string name = stub_name(stub);
  void* const target = find_definition(module, name.c_str());
  if (target == nullptr) fail_lookup(name.c_str());

  Binding& binding = make_binding(stub, target);
  // Generated code is in no module. A tail call from a routine returns to this library.
  const char* const page =
      static_cast<const char*>(caller) - (reinterpret_cast<uintptr_t>(caller) % kPageBytes);
  binding.callers_begin = module ? module.begin() : page;
  binding.callers_end = module ? module.end() : page + kPageBytes;
  if (stub >= kFirstBlasStub && (module == Module::own() || is_blas_library(module)))
    binding.shortcut = target;
  binding.next = bindings[stub].load();
  while (!bindings[stub].compare_exchange_weak(binding.next, &binding)) {
  }
  return binding;
}

}  // namespace

[[gnu::noinline]] const Callee& Binding::probe_callee() const {
  const OwnWork own_work;
  const Module library(target);
  Callee& found = make_for_good<Callee>();
  found.has_pool = stub == kPoolStub && find_pool_size(library, decorations()[0]) != nullptr;
  if (stub >= kFirstBlasStub && may_be_blas(library, blas_stub(stub))) {
    on_large_stack([&] { found.routine = BlasRoutine::make(blas_stub(stub), library); });
    found.is_unchecked = found.routine == nullptr;
    if (found.is_unchecked)
      note_unchecked_routine(
          contracts::routines()[blas_stub(stub).entry_point.routine].name.view());
  } else if (stub == kUncheckedStub) {
    found.is_unchecked = true;
    note_unchecked_routine(name.view());
  }
  known_callee.store(&found, std::memory_order_release);
  return found;
}

const Binding& binding_for(uint32_t stub, const void* caller) {
  const Binding* binding = bindings[stub].load(std::memory_order_acquire);
  if (stub >= kFirstPinnedStub && stub < kFirstBlasStub) return *binding;
  for (; binding != nullptr; binding = binding->next) {
    if (caller >= binding->callers_begin && caller < binding->callers_end) return *binding;
  }
  on_large_stack([&] { binding = &bind(stub, caller); });
  return *binding;
}

namespace {

void* pin_named(uint32_t stub, void* target, std::string_view name) {
  const uint32_t end = std::min(next_pinned.load(), kFirstBlasStub);
  for (uint32_t pinned = kFirstPinnedStub; pinned < end; ++pinned) {
    const Binding* const binding = bindings[pinned];
    if (binding != nullptr && binding->stub == stub && binding->target == target)
      return stub_address(pinned);
  }
  const uint32_t pinned = end < kFirstBlasStub ? next_pinned++ : end;
  if (pinned >= kFirstBlasStub) return target;
  Binding& binding = make_binding(stub, target);
  name.copy(binding.name.letters.data(), binding.name.letters.size() - 1);
  bindings[pinned] = &binding;
  return stub_address(pinned);
}

}  // namespace

void* pin(uint32_t stub, void* target) { return pin_named(stub, target, {}); }

void* pin_unchecked(std::string_view routine, void* target) {
  return pin_named(kUncheckedStub, target, routine);
}

void forget_bindings() {
  for (uint32_t stub = 0; stub < kMostStubs; ++stub) {
    const bool is_pinned = stub >= kFirstPinnedStub && stub < kFirstBlasStub;
    const Binding* const binding = bindings[stub].load(std::memory_order_acquire);
    if (binding == nullptr) continue;
    if (!is_pinned) {
      bindings[stub] = nullptr;
    } else if (!Module(binding->target)) {
      binding->known_callee = nullptr;  // The next library at that address may have other integers.
    }
  }
}

}  // namespace tensan::preload
