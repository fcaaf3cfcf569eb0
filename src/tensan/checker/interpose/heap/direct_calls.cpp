#include "tensan/checker/interpose/heap/direct_calls.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "tensan/checker/interpose/heap/real_allocator.h"
#include "tensan/checker/interpose/runtime/slot_writer.h"

namespace tensan::checker {
namespace {

struct Redirection {
  std::string_view name;
  std::string_view ours;
  bool takes_a_block;
};
constexpr auto kRedirections = std::to_array<Redirection>({
    {"free", "free", true},
    {"free_sized", "free", true},
    {"free_aligned_sized", "free", true},
    {"cfree", "free", true},
    {"__libc_free", "free", true},
    {"realloc", "realloc", true},
    {"__libc_realloc", "realloc", true},
    {"malloc_usable_size", "malloc_usable_size", true},
    {"malloc", "malloc", false},
    {"calloc", "calloc", false},
    {"aligned_alloc", "aligned_alloc", false},
    {"posix_memalign", "posix_memalign", false},
});

// Whether the program defines free, and so may be what calls glibc's. And whether a library does,
// so that we cannot tell what an unbound slot would lead to.
constinit std::atomic<bool> has_rival_program{false};
constinit std::atomic<bool> has_rival_library{false};

const Redirection* find_redirection(std::string_view name) {
  const auto found = std::ranges::find(kRedirections, name, &Redirection::name);
  return found != kRedirections.end() ? &*found : nullptr;
}

bool redirects() { return alters_blocks && !has_rival_program && calls_glibc_directly(); }

}  // namespace

void note_rival_allocator(const Module& module) {
  if (!alters_blocks || is_c_library(module)) return;
  const auto defines = [&](const Redirection& each) { return module.find(each.name) != nullptr; };
  if (std::ranges::any_of(kRedirections, defines))
    (module.is_program() ? has_rival_program : has_rival_library) = true;
}

void redirect_allocator_imports(const Module& module) {
  if (!redirects()) return;
  SlotWriter writer;
  module.for_each_import([&](const char* name, void** slot) {
    const Redirection* const redirection = find_redirection(name);
    if (redirection == nullptr) return;
    const bool is_unbound = module.contains(*slot);
    if (is_unbound ? redirection->takes_a_block && !has_rival_library
                   : allocator_module().contains(*slot)) {
      writer.write(slot, Module::own().find(redirection->ours));
    }
  });
}

bool is_redirected(std::string_view name) {
  return redirects() && find_redirection(name) != nullptr;
}

void* redirected(std::string_view name, void* target) {
  return is_redirected(name) && allocator_module().contains(target)
             ? Module::own().find(find_redirection(name)->ours)
             : target;
}

}  // namespace tensan::checker
