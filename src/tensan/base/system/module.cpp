#include "tensan/base/system/module.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <climits>

#include "tensan/base/descriptor.h"
#include "tensan/base/memory.h"
#include "tensan/base/sanitizers/tsan.h"
#include "tensan/base/sys.h"
#include "tensan/base/system/find_object.h"
#include "tensan/base/text/text.h"

namespace tensan::internal {
namespace {

// The loader keeps its records of dlopen's modules on the heap, where an overrun may have reached
// them before the crash that is being reported.
bool is_sound(const link_map* map) {
  return is_readable(address_of(map)) && is_readable(address_of(map->l_name) & ~uintptr_t{7}) &&
         (map->l_name[0] != '\0' || map->l_prev == nullptr);
}

const link_map* find_link_map(void* address) {
  if (has_dl_find_object()) {
    dl_find_object found;
    return _dl_find_object(address, &found) == 0 ? found.dlfo_link_map : nullptr;
  }
  Dl_info info;
  void* map = nullptr;
  dladdr1(address, &info, &map, RTLD_DL_LINKMAP);
  return static_cast<const link_map*>(map);
}

// The executable's path, which the loader does not record. Threads that race here store
// the same bytes.
const char* program_path() {
  constinit static std::array<char, PATH_MAX> path = {};
  constinit static std::atomic<bool> known{false};
  const HiddenFromTsan hidden;
  if (!known.load() && sys::readlink("/proc/self/exe", path.data(), path.size() - 1) > 0)
    known = true;
  return known.load() ? path.data() : "<program>";
}

}  // namespace

std::optional<ModulePlace> find_module(uintptr_t address) noexcept {
  const link_map* map = find_link_map(reinterpret_cast<void*>(address));  // NOLINT(*-int-to-ptr)
  if (map == nullptr || !is_sound(map)) return std::nullopt;
  const bool is_program = map->l_name[0] == '\0';
  return ModulePlace{is_program ? program_path() : map->l_name, address - map->l_addr, is_program};
}

std::string_view find_mapped_file(uintptr_t address, std::span<char> buffer) noexcept {
  const auto take_address = [](std::string_view& line, char separator) {
    const std::string_view digits = take_field(line, separator);
    uintptr_t value = 0;
    std::from_chars(std::to_address(digits.begin()), std::to_address(digits.end()), value, 16);
    return value;
  };
  // Each line is "low-high permissions offset device inode path". The last may be cut short.
  for (std::string_view rest = read_start_of_file("/proc/self/maps", buffer);
       rest.find('\n') != std::string_view::npos;) {
    std::string_view line = take_field(rest, '\n');
    const uintptr_t low = take_address(line, '-');
    if (address >= low && address < take_address(line, ' ')) {
      return line.substr(std::min(line.size(), line.find('/')));
    }
  }
  return {};
}

}  // namespace tensan::internal
