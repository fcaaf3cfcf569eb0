#include "tensan/base/sanitizers/asan.h"

#include "tensan/base/build.h"

#if TENSAN_ASAN
#include <sanitizer/asan_interface.h>
#include <sanitizer/lsan_interface.h>
#endif

namespace tensan::internal {

#if TENSAN_ASAN

void poison(const void* start, size_t size_bytes) {
  __asan_poison_memory_region(start, size_bytes);
}

void unpoison(const void* start, size_t size_bytes) {
  __asan_unpoison_memory_region(start, size_bytes);
}

size_t accessible_bytes(const void* start, size_t limit_bytes) {
  const void* first_bad = __asan_region_is_poisoned(const_cast<void*>(start), limit_bytes);
  if (first_bad == nullptr) return limit_bytes;
  return static_cast<size_t>(static_cast<const char*>(first_bad) - static_cast<const char*>(start));
}

void check_for_leaks() { __lsan_do_leak_check(); }

void explain_asan_reports(void (*explain)(const void* address)) {
  static void (*callback)(const void*);
  callback = explain;
  __asan_set_error_report_callback([](const char*) { callback(__asan_get_report_address()); });
}

#else

void poison(const void* /*start*/, size_t /*size_bytes*/) {}
void unpoison(const void* /*start*/, size_t /*size_bytes*/) {}
size_t accessible_bytes(const void* /*start*/, size_t limit_bytes) { return limit_bytes; }
void check_for_leaks() {}
void explain_asan_reports(void (* /*explain*/)(const void*)) {}

#endif

}  // namespace tensan::internal
