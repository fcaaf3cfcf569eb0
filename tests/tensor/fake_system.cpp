#include "tests/tensor/fake_system.h"

#include <malloc.h>
#include <sys/mman.h>

#include <new>

#include "tensan/base/build.h"

namespace {
constinit thread_local tensan::test::FakeSystem* fake_system = nullptr;
}

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

size_t __sanitizer_get_current_allocated_bytes();

void* __real_aligned_alloc(size_t alignment, size_t size);
void* __wrap_aligned_alloc(size_t alignment, size_t size) {
  if (fake_system == nullptr || fake_system->failing_aligned_allocs == 0)
    return __real_aligned_alloc(alignment, size);
  --fake_system->failing_aligned_allocs;
  return nullptr;
}

void* __real__Znwm(size_t size);
void* __wrap__Znwm(size_t size) {
  if (fake_system != nullptr && fake_system->operator_new_fails) throw std::bad_alloc();
  return __real__Znwm(size);
}

int __real_sysinfo(struct sysinfo* machine);
int __wrap_sysinfo(struct sysinfo* machine) {
  if (fake_system == nullptr) return __real_sysinfo(machine);
  if (!fake_system->machine) return -1;
  *machine = *fake_system->machine;
  return 0;
}

int __real_madvise(void* start, size_t size, int advice);
int __wrap_madvise(void* start, size_t size, int advice) {
  if (fake_system == nullptr || advice != MADV_HUGEPAGE) return __real_madvise(start, size, advice);
  fake_system->huge_pages.emplace_back(static_cast<std::byte*>(start), size);
  return 0;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

namespace tensan::test {

FakeSystem::FakeSystem() { fake_system = this; }
FakeSystem::~FakeSystem() { fake_system = nullptr; }

size_t heap_bytes() {
#if TENSAN_ASAN || TENSAN_TSAN
  return __sanitizer_get_current_allocated_bytes();
#else
  const struct mallinfo2 usage = mallinfo2();
  return usage.uordblks + usage.hblkhd;
#endif
}

}  // namespace tensan::test
