#include "tensan/preload/support/loader.h"

#include <dlfcn.h>

#include <atomic>

#include "tensan/diag/system.h"
#include "tensan/preload/support/interpose.h"

namespace tensan::preload {
namespace {

// Unlike a ForkGate, these count the forks, of which several can be under way.
constinit std::atomic<int> walks{0};
constinit std::atomic<int> forks{0};
constinit thread_local int own_walks = 0;
constinit thread_local int own_forks = 0;

void begin_walk() {
  while (++walks, own_walks + own_forks == 0 && forks > 0) {
    --walks;
    internal::pause_briefly();
  }
  ++own_walks;
}

}  // namespace

void for_each_module(void (*visit)(const Module&, const void*), const void* context) {
  struct Walk {
    decltype(visit) function;
    const void* context;
  } walk = {visit, context};
  const auto step = [](dl_phdr_info* info, size_t /*size*/, void* state) {
    for (const Elf64_Phdr& header : std::span(info->dlpi_phdr, info->dlpi_phnum)) {
      if (header.p_type != PT_DYNAMIC) continue;
      const Module module(
          reinterpret_cast<void*>(info->dlpi_addr + header.p_vaddr));  // NOLINT(*-int-to-ptr)
      const auto& [function, argument] = *static_cast<Walk*>(state);
      if (module) function(module, argument);
    }
    return 0;
  };
  begin_walk();
  dl_iterate_phdr(step, &walk);
  --own_walks;
  --walks;
}

// A walk can itself be waiting, for a thread that needs one of the locks that this one now holds.
void stop_module_walks() {
  ++forks;
  ++own_forks;
  if (walks == own_walks) return;
  const internal::Deadline deadline(1);
  while (walks > own_walks && !deadline.passed()) internal::pause_briefly();
}

void resume_module_walks(bool in_child) {
  --own_forks;
  --forks;
  if (!in_child) return;
  forks = own_forks;
  walks = own_walks;
}

void* find_among_dependencies(const Module& module, const char* name) {
  void* const handle =
      module && !module.is_program() ? dlopen(module.path(), RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  if (handle == nullptr) return nullptr;
  void* const found = real_dlsym()(handle, name);
  TENSAN_NEXT(dlclose)(handle);
  dlerror();  // The program must not find our failures there.
  return Module::own().contains(found) ? nullptr : found;
}

// The global scope comes first, but it may have grown since the caller was bound.
void* find_in_scope(const Module& caller, const char* name) {
  void* const global = real_dlsym()(RTLD_NEXT, name);
  void* found = global;
  if (global == nullptr || (caller && !Module(global).was_loaded_before(caller))) {
    void* const local = find_among_dependencies(caller, name);
    if (local != nullptr && (global == nullptr || Module(local).was_loaded_before(Module(global))))
      found = local;
  }
  dlerror();  // The program must not find our failures there.
  return found;
}

void* find_definition(const Module& caller, const char* name) {
  void* found = find_in_scope(caller, name);
  if (found != nullptr) return found;
  for_each_module([&](const Module& module) {
    if (found == nullptr && module != Module::own()) found = module.find(name);
  });
  return found;
}

}  // namespace tensan::preload
