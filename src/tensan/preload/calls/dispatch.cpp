// Where every stub leads. Exceptions and longjmp pass through here from error handlers, so nothing
// that is alive during a forwarded call may have a destructor.

#include <dlfcn.h>

#include "tensan/preload/blas/activity.h"
#include "tensan/preload/blas/libraries.h"
#include "tensan/preload/blas/routine.h"
#include "tensan/preload/calls/bindings.h"
#include "tensan/preload/calls/modules.h"
#include "tensan/preload/calls/stubs.h"
#include "tensan/preload/fork/openmp.h"
#include "tensan/preload/heap/stale_records.h"
#include "tensan/preload/support/loader.h"
#include "tensan/preload/support/session.h"

namespace tensan::preload {
namespace {

// A program that looks a routine up must get a checked one, and must not find our stub for a
// routine that it does not have. The rest are jumped to, since dlsym needs to know its caller.
[[gnu::noinline]] void* look_up(SavedCall& call) {
  void* const handle = call.pointer<void>(0);
  const char* const name = call.pointer<const char>(1);
  auto* const unchanged = reinterpret_cast<void*>(real_dlsym());
  if (OwnWork::is_under_way()) return unchanged;
  note_lookup(handle, name, call.frame.return_address);
  if (!has_session()) return unchanged;

  const OwnWork own_work;
  if (handle != RTLD_DEFAULT && handle != RTLD_NEXT)
    notice_module(Module(static_cast<const link_map*>(handle)->l_ld));
  const std::optional<uint32_t> stub = stub_named(name);
  if (!stub) return unchanged;
  const Module caller(call.frame.return_address);
  // Only the program comes before this library.
  if (handle == RTLD_NEXT && !(caller && caller.is_program())) return unchanged;
  void* target = real_dlsym()(handle, name);
  if (Module::own().contains(target)) {
    target = handle == RTLD_DEFAULT ? find_in_scope(caller, name) : nullptr;
    if (target == nullptr)
      target = real_dlsym()(RTLD_NEXT, name);  // If it fails, it leaves the error.
  }
  if (target != nullptr && !is_blas_library(caller)) {
    notice_module(Module(target));
    target = pin(*stub, target);
    dlerror();
  }
  call.integer_result = reinterpret_cast<uintptr_t>(target);
  return nullptr;
}

}  // namespace

void* tensan_dispatch(uint32_t stub, SavedCall& call) {
  if (stub == kDlsymStub) return look_up(call);

  // A region is often its function's tail call, and its body is a surer sign of its module.
  const Binding& binding =
      binding_for(stub, stub < kPoolStub ? call.pointer<void>(0) : call.frame.return_address);
  if (binding.shortcut != nullptr) return binding.shortcut;
  if (binding.stub < kPoolStub) {
    before_openmp_region(binding.target, static_cast<unsigned>(call.word(2)));
  } else if (binding.stub == kPoolStub) {
    begin_using_pool(&call.frame, /*can_hang_fork=*/binding.callee().has_pool);
    tensan_forward(binding.target, call, /*stack_words=*/0);
    if (!is_in_blas_call()) end_using_pool();
    return nullptr;
  } else if (const BlasRoutine* const routine =
                 OwnWork::is_under_way() ? nullptr : binding.callee().routine) {
    checks.blas ? routine->check(binding.target, call) : routine->watch(binding.target, call);
    return nullptr;
  }
  return binding.target;
}

}  // namespace tensan::preload
