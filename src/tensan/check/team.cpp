#include "tensan/check/team.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <string>
#include <string_view>

#include "tensan/engine/threads/openmp.h"

// Null unless LeakSanitizer, or libomp, is linked.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
[[gnu::weak]] void __lsan_disable();
[[gnu::weak]] void __lsan_enable();
[[gnu::weak]] void GOMP_parallel(void (*body)(void*), void* data, unsigned threads, unsigned flags);
[[gnu::weak]] void kmp_set_library_throughput();
}
// NOLINTEND(readability-identifier-naming)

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

// When a team outgrows libomp's tables, libomp leaks one buffer for each thread that the team has
// had. This makes it allocate those buffers now, while LeakSanitizer is disabled. A suppression
// would also hide the kernel's own leaks inside parallel regions.
void prepare_for_wider_team() {
  constinit thread_local pid_t prepared_in = 0;
  if (__lsan_disable == nullptr || kmp_set_library_throughput == nullptr ||
      std::exchange(prepared_in, getpid()) == getpid()) {
    return;
  }
  __lsan_disable();
  GOMP_parallel([](void*) {}, nullptr,
                static_cast<unsigned>(std::max(openmp_threads(), kNarrowTeam)), 0);
  __lsan_enable();
}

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
