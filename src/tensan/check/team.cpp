#include "tensan/check/team.h"

#include <dlfcn.h>
#include <link.h>

#include <string>
#include <string_view>

#include "tensan/engine/openmp.h"

namespace tensan::internal {
namespace {

// A kernel's library may use libgomp whatever tensan was built on, or bring a renamed copy.
std::vector<std::string> loaded_copies_of_libgomp() {
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* module, size_t /*size*/, void* found) {
        if (std::string_view(module->dlpi_name).find("/libgomp") != std::string_view::npos)
          static_cast<std::vector<std::string>*>(found)->emplace_back(module->dlpi_name);
        return 0;
      },
      &paths);
  return paths;
}

}  // namespace

TeamScope::TeamScope(Engine& engine) : engine_(engine) {
  to_restore_.emplace_back(set_openmp_threads, openmp_threads());
  for (const std::string& path : loaded_copies_of_libgomp()) {
    void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr) continue;
    const auto get = reinterpret_cast<int (*)()>(dlsym(library, "omp_get_max_threads"));
    const auto set = reinterpret_cast<void (*)(int)>(dlsym(library, "omp_set_num_threads"));
    if (get != nullptr && set != nullptr) to_restore_.emplace_back(set, get());
    dlclose(library);
  }
  for (const auto& [set, size] : to_restore_) set(engine.workers());
}

TeamScope::~TeamScope() {
  for (const auto& [set, size] : to_restore_) set(size);
}

}  // namespace tensan::internal
