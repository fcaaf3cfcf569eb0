#include "tensan/checker/interpose/calls/modules.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>
#include <vector>

#include "tensan/checker/interpose/blas/libraries.h"
#include "tensan/checker/interpose/calls/imports.h"
#include "tensan/checker/interpose/calls/loading.h"
#include "tensan/checker/interpose/heap/allocator.h"
#include "tensan/checker/interpose/heap/stale_records.h"
#include "tensan/checker/interpose/heap/variables.h"
#include "tensan/checker/interpose/runtime/loader.h"
#include "tensan/checker/interpose/runtime/python.h"
#include "tensan/checker/interpose/runtime/session.h"
#include "tensan/checker/interpose/runtime/stacks.h"
#include "tensan/checker/interpose/stubs/bindings.h"
#include "tensan/checker/interpose/stubs/bypass.h"

namespace tensan::checker {
namespace {

// The modules that have been looked at, by address. One that finds no room is looked at again.
struct Seen {
  std::atomic<const void*> begin;
  bool is_blas;
  bool is_pinned;
  bool is_caught;
};
constinit std::array<Seen, 4093> seen = {};

// The module's own place, or else a free one, or else another module's.
Seen& place_of(const Module& module) {
  constexpr size_t kProbes = 16;
  const size_t first = reinterpret_cast<uintptr_t>(module.begin()) >> 12;
  for (size_t probe = 0;; ++probe) {
    Seen& place = seen[(first + probe) % seen.size()];
    if (place.begin == module.begin() || place.begin == nullptr || probe == kProbes) return place;
  }
}
bool is_new(const Module& module) { return place_of(module).begin != module.begin(); }

// Whether a step has yet to be taken for the module. It then counts as taken.
bool is_due(const Module& module, bool Seen::* step) {
  Seen& place = place_of(module);
  return place.begin != module.begin() || !std::exchange(place.*step, true);
}

void forget_modules() {
  for (Seen& each : seen) {
    if (each.begin.load(std::memory_order_relaxed) != nullptr) each.begin = nullptr;
  }
  forget_bindings();
  forget_bypassed_library();
  forget_prepared_modules();
  forget_globals();
  quick_unwinder.forget_rules();
}

// Whether there are two independent BLAS libraries. One that depends on another is taken to be a
// wrapper for it.
bool have_rivals(const std::vector<Module>& libraries) {
  const auto is_independent = [&](const Module& library) {
    return (library.find("dgemm_") != nullptr || library.find("cblas_dgemm") != nullptr) &&
           std::ranges::none_of(libraries,
                                [&](const Module& other) { return library.needs(other); });
  };
  return std::ranges::count_if(libraries, is_independent) > 1;
}

void look_at_new_modules() {
  std::vector<Module> libraries;
  std::vector<Module> users;
  bool has_looked = false;
  // The outer walk keeps every module loaded, and other threads out.
  for_each_module([&](const Module& /*first*/) {
    if (std::exchange(has_looked, true)) return;
    for_each_module([&](const Module& module) {
      if (module == Module::own()) return;
      Seen& place = place_of(module);
      if (is_new(module)) {
        if (look_for_python(module)) announce_process();
        place.is_blas = is_blas_library(module);
        place.is_pinned = place.is_caught = false;
        place.begin = module.begin();
      }
      (place.is_blas ? libraries : users).push_back(module);
    });
  });
  if (libraries.empty()) return;
  track_heap_fully();
  // Done outside the walk: these call the loader, which takes its locks in the opposite order.
  const bool has_rivals = have_rivals(libraries);
  for (const Module& module : users) {
    if (is_due(module, &Seen::is_caught)) catch_unexported_imports(module);
    if (has_rivals && is_due(module, &Seen::is_pinned)) pin_imports(module);
  }
}

}  // namespace

void notice_module(const Module& module) {
  if (module && module != Module::own() && is_new(module)) look_at_new_modules();
}

}  // namespace tensan::checker

TENSAN_EXPORT int dlclose(void* handle) noexcept {
  const void* const inside = static_cast<const link_map*>(handle)->l_ld;
  // Scan the module now, while it is still loaded. The result is cached.
  tensan::checker::records_may_be_stale();
  const int status = TENSAN_NEXT(dlclose)(handle);
  if (!tensan::checker::Module(inside)) tensan::checker::forget_modules();
  return status;
}
