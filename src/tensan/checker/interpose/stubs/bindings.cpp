#include "tensan/checker/interpose/stubs/bindings.h"

#include <array>
#include <atomic>

#include "tensan/checker/interpose/heap/allocator.h"
#include "tensan/checker/interpose/runtime/own_memory.h"
#include "tensan/checker/interpose/stubs/stubs.h"

namespace tensan::checker {

// A list for each stub.
[[gnu::used]] constinit std::array<std::atomic<const Binding*>, kMostStubs> bindings asm(
    "tensan_bindings") = {};

namespace {

constinit std::atomic<uint32_t> next_pinned{kFirstPinnedStub};

Binding& make_binding(uint32_t stub, void* target) {
  Binding& binding = make_permanent<Binding>();
  binding.stub = stub;
  binding.target = target;
  if (stub >= kFirstBlasStub) track_heap_fully();
  return binding;
}

}  // namespace

const Binding* find_binding(uint32_t stub, const void* caller) {
  const Binding* binding = bindings[stub].load(std::memory_order_acquire);
  if (stub >= kFirstPinnedStub && stub < kFirstBlasStub) return binding;
  while (binding != nullptr && (caller < binding->callers_begin || caller >= binding->callers_end))
    binding = binding->next;
  return binding;
}

const Binding& add_binding(uint32_t stub, void* target, const Callers& callers) {
  Binding& binding = make_binding(stub, target);
  binding.callers_begin = callers.begin;
  binding.callers_end = callers.end;
  if (callers.go_unchecked) binding.shortcut = target;
  // A failed exchange stores the list's head in `next`.
  while (!bindings[stub].compare_exchange_weak(binding.next, &binding)) {
  }
  return binding;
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
      // The next library at that address may have another integer width.
      binding->known_callee = nullptr;
    }
  }
}

}  // namespace tensan::checker
