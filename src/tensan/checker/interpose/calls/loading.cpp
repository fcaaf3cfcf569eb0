#include "tensan/checker/interpose/calls/loading.h"

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>

#include "tensan/checker/core/elf.h"
#include "tensan/checker/interpose/heap/allocator.h"
#include "tensan/checker/interpose/heap/direct_calls.h"
#include "tensan/checker/interpose/heap/operators.h"
#include "tensan/checker/interpose/heap/stale_records.h"
#include "tensan/checker/interpose/runtime/constructors.h"
#include "tensan/checker/interpose/runtime/loader.h"
#include "tensan/checker/interpose/runtime/slot_writer.h"
#include "tensan/checker/interpose/stubs/stubs.h"
#include "tensan/checker/interpose/waits/held_locks.h"
#include "tensan/checker/interpose/waits/streams.h"

namespace tensan::checker {
namespace {

constinit std::atomic<const link_map*> last_prepared{nullptr};
constinit std::atomic<const link_map*> last_with_heap_calls{nullptr};

// The module after `last`, or the first of all if `last` is not loaded.
const link_map* first_after(const link_map* last) {
  for (const link_map* map = _r_debug.r_map; map != nullptr; map = map->l_next) {
    if (map == last) return map->l_next;
  }
  return _r_debug.r_map;
}

// Whether the loader would have found `name` without our stub. A module's scope is the global
// scope, plus the dependencies of the library that it was loaded with.
bool would_be_found(const char* name, const link_map* first_new) {
  const OwnWork own_work;
  if (real_dlsym()(RTLD_NEXT, name) != nullptr) return true;
  constexpr int kMostDepth = 4;
  const auto reaches = [](const auto& self, const Module& user, const Module& library,
                          int depth) -> bool {
    if (user == library) return true;
    for (const link_map* map = _r_debug.r_map; map != nullptr && depth > 0; map = map->l_next) {
      const Module next(map->l_ld);
      if (next && user.needs(next) && self(self, next, library, depth - 1)) return true;
    }
    return false;
  };
  for (const link_map* map = _r_debug.r_map; map != nullptr; map = map->l_next) {
    const Module library(map->l_ld);
    if (library == Module::own() || library.find(name) == nullptr) continue;
    for (const link_map* fresh = first_new; fresh != nullptr; fresh = fresh->l_next) {
      if (reaches(reaches, Module(fresh->l_ld), library, kMostDepth)) return true;
    }
  }
  return false;
}

// A program may test a weak symbol to learn whether it has BLAS, and must not find our stub there.
void clear_weak_references(const Module& module, const link_map* first_new) {
  SlotWriter writer;
  module.for_each_reference([&](const Module::Reference& reference) {
    if (reference.is_weak && reference.is_import && is_stub(*reference.slot) &&
        !would_be_found(reference.name, first_new)) {
      writer.write(reference.slot, nullptr);
    }
  });
}

// Keeps its own place in the list of modules, since it cannot begin as early as the rest.
void prepare_heap_calls() {
  const link_map* first_new = first_after(last_with_heap_calls);
  for (const link_map* map = first_new; map != nullptr; map = map->l_next) {
    if (const Module module(map->l_ld); module && module != Module::own())
      note_rival_allocator(module);
  }
  for (const link_map* map = first_new; map != nullptr; map = map->l_next) {
    if (const Module module(map->l_ld); module && module != Module::own()) {
      redirect_allocator_imports(module);
      stop_altering_if_bypassed(module);
      watch_stream_calls(module);
    }
    last_with_heap_calls = map;
  }
}

}  // namespace

void prepare_loaded_modules() {
  note_startup_modules();
  const link_map* const first_new = first_after(last_prepared);
  // Starting here lets the blocks of other libraries' constructors have canaries. It must wait for
  // the C library's constructor, and for any sanitizer's.
  if (environ != nullptr && !has_sanitizer_heap()) {
    start_heap_checks();
    start_watching_locks();
  }
  if (has_session()) prepare_heap_calls();
  for (const link_map* map = first_new; map != nullptr; map = map->l_next) {
    const Module module(map->l_ld);
    if (module && module != Module::own()) {
      clear_weak_references(module, first_new);
      follow_allocator_operators(module);
    }
    last_prepared = map;
  }
}

void forget_prepared_modules() { last_prepared = last_with_heap_calls = nullptr; }

}  // namespace tensan::checker

// Our hook for newly loaded modules. The start-up code that compilers put in every module calls
// this profiler hook, if anything defines it, after relocation and before constructors. dlopen
// itself cannot be wrapped, since its search path depends on its caller.
TENSAN_EXPORT void __gmon_start__() {  // NOLINT(readability-identifier-naming)
  tensan::checker::prepare_loaded_modules();
  tensan::checker::may_be_in_constructors = true;
}
