#include "tensan/checker/interpose/runtime/loader.h"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <optional>
#include <utility>
#include <vector>

#include "tensan/base/memory.h"
#include "tensan/base/sync/fork_gate.h"
#include "tensan/checker/interpose/runtime/interpose.h"

namespace tensan::checker {
namespace {

constinit internal::ForkGate walk_gate(internal::LockRank::kModuleWalks);

constinit std::atomic<const void*> last_startup_module{nullptr};

bool was_loaded_at_startup(const Module& module) {
  const Module last(last_startup_module);
  return last && (module == last || module.was_loaded_before(last));
}

// Calls `visit(info)` with the loader's lock held, which keeps every module loaded and other
// threads out.
template <class Visit>
void with_modules_locked(Visit visit) {
  const auto step = [](dl_phdr_info* info, size_t /*size*/, void* function) {
    (*static_cast<Visit*>(function))(*info);
    return 1;
  };
  const internal::ForkGate::Pass pass(walk_gate);
  dl_iterate_phdr(step, &visit);
}

// A program may bind thousands of routines, and each needs a search of hundreds of modules. So the
// list is kept until the loader's changes. Use it only inside with_modules_locked.
struct ModuleList {
  static const ModuleList& current(const dl_phdr_info& info) {
    constinit static ModuleList* kept = nullptr;
    if (kept == nullptr)
      kept = new ModuleList();  // On the heap, so that a leak checker finds its vectors.
    if (kept->changes != info.dlpi_adds + info.dlpi_subs) kept->read(info);
    return *kept;
  }

  void read(const dl_phdr_info& info) {
    modules.clear();
    filters.clear();
    for_each_module([&](const Module& module) {
      modules.push_back(module);
      filters.push_back(module.export_filter());
    });
    // A module that is still being loaded is left out, and must be looked for again.
    const link_map* map = _r_debug.r_map;
    while (map != nullptr && Module(map->l_ld)) map = map->l_next;
    changes = map == nullptr ? info.dlpi_adds + info.dlpi_subs : 0;
  }

  uint64_t changes = 0;
  std::vector<Module> modules;
  std::vector<ExportFilter> filters;
};

// Resolves a symbol from the modules' own tables. Each query returns nothing if the tables do not
// settle it. This avoids dlsym and dlopen, whose lock another thread holds while it runs a
// library's constructors, and those may be waiting for this thread.
class SymbolSearch {
 public:
  explicit SymbolSearch(const char* name) : name_(name) {
    const uint32_t hash = ExportFilter::hash(name);
    with_modules_locked([&](const dl_phdr_info& info) {
      const ModuleList& list = ModuleList::current(info);
      modules_ = list.modules;
      for (size_t i = 0; i < modules_.size(); ++i) {
        const Module& module = modules_[i];
        if (!list.filters[i].may_have(hash) || module.is_program() || module == Module::own() ||
            module.find(name) == nullptr) {
          continue;
        }
        definers_.push_back(module);
        are_plain_ = are_plain_ && module.defines_function(name);
      }
    });
  }

  std::optional<void*> anywhere() const {
    if (definers_.empty()) return nullptr;
    return are_plain_ && definers_.size() == 1 ? std::optional(definers_[0].find(name_))
                                               : std::nullopt;
  }

  std::optional<void*> among_dependencies(const Module& module) const {
    if (definers_.empty()) return nullptr;
    const Closure closure = closure_of(module);
    const auto first = std::ranges::find_first_of(closure.modules, definers_);
    if (!are_plain_ ||
        (!closure.is_complete && (first == closure.modules.end() || definers_.size() > 1)))
      return std::nullopt;
    return first != closure.modules.end() ? first->find(name_) : nullptr;
  }

  // We cannot see which libraries loaded after start-up are in the global scope, so this answers
  // only when that makes no difference.
  std::optional<void*> in_scope(const Module& caller) const {
    if (definers_.empty()) return nullptr;
    if (!are_plain_) return std::nullopt;
    void* const earliest = definers_[0].find(name_);
    if (was_loaded_at_startup(definers_[0])) return earliest;
    // A library that the earliest definer depends on is taken to be one that it wraps.
    const std::vector<Module> wrapped = closure_of(definers_[0]).modules;
    const auto is_no_rival = [&](const Module& definer) {
      return std::ranges::count(wrapped, definer) > 0 || caller.was_loaded_before(definer);
    };
    if (among_dependencies(caller) != earliest || !std::ranges::all_of(definers_, is_no_rival))
      return std::nullopt;
    return earliest;
  }

 private:
  struct Closure {
    std::vector<Module> modules;  // In the loader's order of search.
    bool is_complete = true;      // False if a library was loaded under another name than its own.
  };

  Closure closure_of(const Module& root) const {
    if (names_.empty())
      std::ranges::transform(modules_, std::back_inserter(names_), &Module::soname);
    Closure closure = {{root}};
    for (size_t i = 0; i < closure.modules.size(); ++i) {
      Module(closure.modules[i]).for_each_needed([&](std::string_view needed) {
        needed.remove_prefix(needed.rfind('/') + 1);
        const auto found = static_cast<size_t>(std::ranges::find(names_, needed) - names_.begin());
        if (found == names_.size()) {
          closure.is_complete = false;
        } else if (std::ranges::count(closure.modules, modules_[found]) == 0) {
          closure.modules.push_back(modules_[found]);
        }
      });
    }
    return closure;
  }

  const char* const name_;
  std::vector<Module> modules_;
  mutable std::vector<std::string_view> names_;  // Of the modules, read when first needed.
  std::vector<Module> definers_;                 // In the order of loading.
  bool are_plain_ = true;  // False if any definition is an indirect function (IFUNC).
};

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
  const internal::ForkGate::Pass pass(walk_gate);
  dl_iterate_phdr(step, &walk);
}

bool is_module_list_damaged() {
  bool is_damaged = false;
  with_modules_locked([&](const dl_phdr_info& /*info*/) {
    const link_map* map = _r_debug.r_map;
    while (internal::is_readable(internal::address_of(map->l_next)) && map->l_next->l_prev == map)
      map = map->l_next;
    is_damaged = map->l_next != nullptr;
  });
  return is_damaged;
}

// The wait is limited, because a walk can itself be waiting for a thread that needs a lock which
// the forking thread now holds.
void stop_module_walks() { walk_gate.close(/*patience_seconds=*/1); }

void resume_module_walks(bool in_child) { in_child ? walk_gate.open_in_child() : walk_gate.open(); }

void note_startup_modules() {
  if (last_startup_module != nullptr) return;
  const link_map* last = _r_debug.r_map;
  while (last->l_next != nullptr) last = last->l_next;
  last_startup_module = last->l_ld;
}

void* find_among_dependencies(const Module& module, const char* name) {
  if (!module || module.is_program()) return nullptr;
  if (const std::optional<void*> found = SymbolSearch(name).among_dependencies(module))
    return *found;
  void* const handle = dlopen(module.path(), RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return nullptr;
  void* const found = real_dlsym()(handle, name);
  TENSAN_NEXT(dlclose)(handle);
  return Module::own().contains(found) ? nullptr : found;
}

// The global scope comes first, but it may have grown since the caller was bound.
void* find_in_scope(const Module& caller, const char* name) {
  if (const std::optional<void*> found = SymbolSearch(name).in_scope(caller)) return *found;
  void* const global = real_dlsym()(RTLD_NEXT, name);
  void* found = global;
  if (global == nullptr || (caller && !Module(global).was_loaded_before(caller))) {
    void* const local = find_among_dependencies(caller, name);
    if (local != nullptr && (global == nullptr || Module(local).was_loaded_before(Module(global))))
      found = local;
  }
  return found;
}

void* find_definition(const Module& caller, const char* name) {
  if (const std::optional<void*> only = SymbolSearch(name).anywhere()) return *only;
  void* found = find_in_scope(caller, name);
  if (found != nullptr) return found;
  for_each_module([&](const Module& module) {
    if (found == nullptr && module != Module::own()) found = module.find(name);
  });
  return found;
}

}  // namespace tensan::checker
