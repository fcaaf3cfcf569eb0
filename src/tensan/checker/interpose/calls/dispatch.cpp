// Where every stub leads. Exceptions and longjmp pass through here from error handlers, so nothing
// that is alive during a forwarded call may have a destructor.

#include <dlfcn.h>

#include "tensan/checker/interpose/blas/activity.h"
#include "tensan/checker/interpose/blas/libraries.h"
#include "tensan/checker/interpose/blas/routine.h"
#include "tensan/checker/interpose/calls/imports.h"
#include "tensan/checker/interpose/calls/modules.h"
#include "tensan/checker/interpose/calls/resolve.h"
#include "tensan/checker/interpose/fork/openmp.h"
#include "tensan/checker/interpose/heap/direct_calls.h"
#include "tensan/checker/interpose/heap/stale_records.h"
#include "tensan/checker/interpose/runtime/loader.h"
#include "tensan/checker/interpose/runtime/session.h"
#include "tensan/checker/interpose/stubs/bindings.h"
#include "tensan/checker/interpose/stubs/stubs.h"

namespace tensan::checker {
namespace {

// Answers the program's dlsym. A program that looks a routine up must get a checked one, and must
// not find our stub for a routine that it does not have. Returns nothing if the real dlsym's
// answer will do.
std::optional<void*> find_for_program(void* handle, const char* name, const Module& caller) {
  const OwnWork own_work;
  if (handle != RTLD_DEFAULT && handle != RTLD_NEXT)
    notice_module(Module(static_cast<const link_map*>(handle)->l_ld));
  const std::optional<uint32_t> stub = stub_named(name);
  // RTLD_NEXT can find our stubs only from the main program, since nothing else
  // precedes this library.
  if ((!stub && !may_be_unexported_routine(name)) ||
      (handle == RTLD_NEXT && !(caller && caller.is_program()))) {
    return std::nullopt;
  }
  if (handle == RTLD_DEFAULT && is_defined_by_program(name)) return std::nullopt;
  void* target =
      handle != RTLD_DEFAULT || stub ? real_dlsym()(handle, name) : find_in_scope(caller, name);
  if (!stub) {
    void* const caught = is_blas_library(caller) ? target : catch_unexported(name, target);
    return caught != target ? std::optional(caught) : std::nullopt;
  }
  if (Module::own().contains(target)) {
    target = handle == RTLD_DEFAULT ? find_in_scope(caller, name) : nullptr;
    if (target == nullptr) target = real_dlsym()(RTLD_NEXT, name);
    if (target == nullptr) return nullptr;
  }
  if (target == nullptr) return handle == RTLD_NEXT ? std::optional(target) : std::nullopt;
  if (is_blas_library(caller)) return target;
  notice_module(Module(target));
  return pin(*stub, target);
}

// Gives our own function if the look-up would find one of glibc's allocator.
std::optional<void*> find_allocator_function(void* handle, const char* name) {
  if (handle == RTLD_DEFAULT || !is_redirected(name)) return std::nullopt;
  const OwnWork own_work;
  void* const target = real_dlsym()(handle, name);
  void* const ours = redirected(name, target);
  return ours != target ? std::optional(ours) : std::nullopt;
}

// Handles dlsym. Where possible it returns the real dlsym for the trampoline to jump to, because
// dlsym's answer depends on its return address.
[[gnu::noinline]] void* look_up(SavedCall& call) {
  void* const handle = call.pointer<void>(0);
  const char* const name = call.pointer<const char>(1);
  auto* const unchanged = reinterpret_cast<void*>(real_dlsym());
  if (OwnWork::is_under_way()) return unchanged;
  std::optional<void*> found = find_allocator_function(handle, name);
  if (!found) note_lookup(handle, name, call.return_address);
  if (!has_session()) return unchanged;
  if (!found) found = find_for_program(handle, name, Module(call.return_address));
  if (!found) return unchanged;
  // Make a look-up that fails or succeeds as ours did, to leave dlerror as the program expects.
  real_dlsym()(*found == nullptr ? RTLD_NEXT : RTLD_DEFAULT, *found == nullptr ? name : "malloc");
  call.integer_result = reinterpret_cast<uintptr_t>(*found);
  return nullptr;
}

// XERBLA's argument position matches the signature only for the Fortran interface.
void before_xerbla(const SavedCall& call) {
  const BlasRoutine* const routine = current_blas_call().routine;
  const bool is_fortran =
      routine != nullptr && routine->signature().interface() == contracts::Interface::kFortran;
  note_refusal(is_fortran ? load<int32_t>(call.pointer<const void>(1)) : 0);
}

}  // namespace

extern "C" void* tensan_dispatch(uint32_t stub, SavedCall& call) {
  if (stub == kDlsymStub) return look_up(call);

  // For OpenMP, identify the calling module by the region's body (the first argument). The return
  // address is less reliable, because a region is often a tail call.
  const Binding& binding =
      binding_for(stub, stub < kPoolStub ? call.pointer<void>(0) : call.return_address);
  if (binding.shortcut != nullptr) return binding.shortcut;
  if (binding.stub < kUncheckedStub) {
    before_openmp_region(binding.target, static_cast<unsigned>(call.word(2)));
  } else if (binding.stub == kXerblaStub) {
    before_xerbla(call);
  } else if (binding.stub == kPoolStub) {
    begin_using_pool(call.site(), /*can_hang_fork=*/callee_of(binding).has_pool);
    tensan_forward(binding.target, call, /*stack_words=*/0);
    if (!is_in_blas_call()) end_using_pool();
    return nullptr;
  } else if (!OwnWork::is_under_way()) {
    const Callee& callee = callee_of(binding);
    if (const BlasRoutine* const routine = callee.routine) {
      checks.blas ? routine->check(binding.target, call) : routine->watch(binding.target, call);
      return nullptr;
    }
    if (callee.is_unchecked) tally.add(&Tally::unchecked_calls, 1);
  }
  return binding.target;
}

}  // namespace tensan::checker
