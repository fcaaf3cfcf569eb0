// The sanitizers' functions, each of which is null unless the program has its runtime.
#pragma once

#include <cstddef>

// NOLINTBEGIN(readability-identifier-naming)
#pragma GCC visibility push(default)
extern "C" {
[[gnu::weak]] void* __asan_region_is_poisoned(const void* start, size_t size_bytes);
[[gnu::weak]] void __asan_get_shadow_mapping(size_t* scale, size_t* offset);
[[gnu::weak]] const char* __asan_locate_address(const void* address, char* name, size_t name_size,
                                                void** region, size_t* region_size);
[[gnu::weak]] size_t __asan_get_alloc_stack(const void* address, void** frames, size_t size,
                                            int* thread);
[[gnu::weak]] size_t __asan_get_free_stack(const void* address, void** frames, size_t size,
                                           int* thread);

[[gnu::weak]] void __tsan_read_range_pc(const void* start, size_t size_bytes, void* pc);
[[gnu::weak]] void __tsan_write_range_pc(const void* start, size_t size_bytes, void* pc);
[[gnu::weak]] void AnnotateIgnoreReadsBegin(const char* file, int line);  // And writes.
[[gnu::weak]] void AnnotateIgnoreReadsEnd(const char* file, int line);
[[gnu::weak]] void AnnotateIgnoreSyncBegin(const char* file, int line);
[[gnu::weak]] void AnnotateIgnoreSyncEnd(const char* file, int line);

[[gnu::weak]] int __sanitizer_install_malloc_and_free_hooks(void (*on_malloc)(const volatile void*,
                                                                              size_t),
                                                            void (*on_free)(const volatile void*));
[[gnu::weak]] size_t __sanitizer_get_allocated_size(const volatile void* start);
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)

namespace tensan::checker {

inline bool has_asan() { return __asan_region_is_poisoned != nullptr; }
inline bool has_tsan() { return __tsan_read_range_pc != nullptr; }

// Whether the program has ASan, TSan, LSan or MSan. Each replaces the heap, and starts threads
// its own way.
inline bool has_sanitizer_heap() { return __sanitizer_get_allocated_size != nullptr; }

}  // namespace tensan::checker
