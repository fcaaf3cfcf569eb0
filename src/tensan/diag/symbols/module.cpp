#include "tensan/diag/symbols/module.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <climits>

#include "tensan/diag/tsan.h"

namespace tensan::internal {
namespace {

const link_map* find_link_map(void* address) {
#if __GLIBC_PREREQ(2, 35)
  dl_find_object found;
  return _dl_find_object(address, &found) == 0 ? found.dlfo_link_map : nullptr;
#else
  Dl_info info;
  void* map = nullptr;
  dladdr1(address, &info, &map, RTLD_DL_LINKMAP);
  return static_cast<const link_map*>(map);
#endif
}

// The loader has no name for it. Threads that race here store the same bytes.
const char* program_path() {
  constinit static std::array<char, PATH_MAX> path = {};
  constinit static std::atomic<bool> known{false};
  const HiddenFromTsan hidden;
  if (!known.load() && readlink("/proc/self/exe", path.data(), path.size() - 1) > 0) known = true;
  return known.load() ? path.data() : "<program>";
}

}  // namespace

std::optional<ModulePlace> find_module(uintptr_t address) noexcept {
  const link_map* map = find_link_map(reinterpret_cast<void*>(address));  // NOLINT(*-int-to-ptr)
  if (map == nullptr) return std::nullopt;
  return ModulePlace{map->l_name[0] != '\0' ? map->l_name : program_path(), address - map->l_addr};
}

}  // namespace tensan::internal
