#include "tensan/preload/calls/modules.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>
#include <vector>

#include "tensan/preload/blas/libraries.h"
#include "tensan/preload/calls/bindings.h"
#include "tensan/preload/calls/stubs.h"
#include "tensan/preload/heap/allocator.h"
#include "tensan/preload/heap/stale_records.h"
#include "tensan/preload/support/loader.h"
#include "tensan/preload/support/python.h"
#include "tensan/preload/support/quick_unwinder.h"
#include "tensan/preload/support/session.h"

namespace tensan::preload {
namespace {

// The modules that have been looked at, by address. A collision only means a second look.
struct Seen {
  std::atomic<const void*> begin;
  bool is_blas;
  bool is_pinned;
};
constinit std::array<Seen, 4093> seen = {};

Seen& place_of(const Module& module) {
  return seen[(reinterpret_cast<uintptr_t>(module.begin()) >> 12) % seen.size()];
}
bool is_new(const Module& module) { return place_of(module).begin != module.begin(); }

void forget_modules() {
  for (Seen& each : seen) {
    if (each.begin.load(std::memory_order_relaxed) != nullptr) each.begin = nullptr;
  }
  forget_bindings();
  forget_unwind_rules();
}

// Writes through /proc, which needs no change to the protection of relocated data.
void overwrite(void** slot, void* value) {
  const int fd = open("/proc/self/mem", O_WRONLY | O_CLOEXEC);
  if (fd < 0) return;
  [[maybe_unused]] const ssize_t written =
      pwrite(fd, static_cast<const void*>(&value), sizeof value, reinterpret_cast<off_t>(slot));
  close(fd);
}

// A tail call hides its module, and then any library with the symbol has to serve. So where there
// are rivals, each module gets stubs of its own.
void pin_imports(const Module& module) {
  if (std::exchange(place_of(module).is_pinned, true)) return;
  module.for_each_import([&](const char* name, void** slot) {
    const std::optional<uint32_t> stub = stub_named(name);
    const bool is_unbound = module.contains(*slot);
    if (!stub || *stub < kFirstBlasStub || (*slot != stub_address(*stub) && !is_unbound)) return;
    if (void* const target = find_definition(module, name)) overwrite(slot, pin(*stub, target));
  });
}

// A library that rests on another is taken to be a front for it.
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
  std::vector<Module> fresh_users;
  std::vector<Module> users;
  bool has_looked = false;
  // The outer walk keeps every module loaded, and other threads out.
  for_each_module([&](const Module& /*first*/) {
    if (std::exchange(has_looked, true)) return;
    for_each_module([&](const Module& module) {
      if (module == Module::own()) return;
      Seen& place = place_of(module);
      if (is_new(module)) {
        look_for_python(module);
        place.is_blas = is_blas_library(module);
        place.is_pinned = false;
        place.begin = module.begin();
        if (!place.is_blas) fresh_users.push_back(module);
      }
      (place.is_blas ? libraries : users).push_back(module);
    });
    if (libraries.empty()) return;
    track_heap_fully();
    for (const Module& module : fresh_users) note_imports_without_contract(module, libraries);
  });
  // Outside the walk, as these ask the loader, which takes its locks in the other order.
  if (have_rivals(libraries)) std::ranges::for_each(users, pin_imports);
}

}  // namespace

void notice_module(const Module& module) {
  if (module && module != Module::own() && is_new(module)) look_at_new_modules();
}

}  // namespace tensan::preload

TENSAN_EXPORT int dlclose(void* handle) noexcept {
  const void* const inside = static_cast<const link_map*>(handle)->l_ld;
  tensan::preload::records_may_be_stale();  // The answer outlasts the module.
  const int status = TENSAN_NEXT(dlclose)(handle);
  if (!tensan::preload::Module(inside)) tensan::preload::forget_modules();
  return status;
}
