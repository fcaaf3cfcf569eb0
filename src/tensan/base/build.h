// What this build of the library checks.
#pragma once

#ifdef __has_feature
#define TENSAN_HAS_FEATURE(feature) __has_feature(feature)
#else
#define TENSAN_HAS_FEATURE(feature) 0
#endif

#if defined(__SANITIZE_ADDRESS__) || TENSAN_HAS_FEATURE(address_sanitizer)
#define TENSAN_ASAN 1
#else
#define TENSAN_ASAN 0
#endif

#if defined(__SANITIZE_THREAD__) || TENSAN_HAS_FEATURE(thread_sanitizer)
#define TENSAN_TSAN 1
#else
#define TENSAN_TSAN 0
#endif

// Turns sanitizer instrumentation off. For code that a sanitizer's runtime calls with its own locks
// held, or that runs on a borrowed stack.
#ifdef __clang__
#define TENSAN_UNINSTRUMENTED [[clang::disable_sanitizer_instrumentation]]
#else
#define TENSAN_UNINSTRUMENTED [[gnu::no_sanitize_address, gnu::no_sanitize_thread]]
#endif

namespace tensan::internal {

inline constexpr bool kAsan = TENSAN_ASAN != 0;
inline constexpr bool kTsan = TENSAN_TSAN != 0;
inline constexpr bool kChecked = TENSAN_CHECKED != 0 || kAsan;

}  // namespace tensan::internal
