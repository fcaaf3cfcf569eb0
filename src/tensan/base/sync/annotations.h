// Annotations for Clang's -Wthread-safety, which checks at compile time that locks are held.
#pragma once

#ifdef __clang__
#define TENSAN_THREAD_ANNOTATION(annotation) __attribute__((annotation))
#else
#define TENSAN_THREAD_ANNOTATION(annotation)
#endif

// For guarded data, and for the functions that use it.
#define TENSAN_GUARDED_BY(mutex) TENSAN_THREAD_ANNOTATION(guarded_by(mutex))
#define TENSAN_PT_GUARDED_BY(mutex) TENSAN_THREAD_ANNOTATION(pt_guarded_by(mutex))
#define TENSAN_REQUIRES(...) TENSAN_THREAD_ANNOTATION(requires_capability(__VA_ARGS__))
#define TENSAN_RETURNS_MUTEX(mutex) TENSAN_THREAD_ANNOTATION(lock_returned(mutex))
#define TENSAN_NO_THREAD_SAFETY_ANALYSIS TENSAN_THREAD_ANNOTATION(no_thread_safety_analysis)

// For locks.
#define TENSAN_LOCKABLE TENSAN_THREAD_ANNOTATION(capability("mutex"))
#define TENSAN_SCOPED_LOCKABLE TENSAN_THREAD_ANNOTATION(scoped_lockable)
#define TENSAN_ACQUIRES(...) TENSAN_THREAD_ANNOTATION(acquire_capability(__VA_ARGS__))
#define TENSAN_TRIES_TO_ACQUIRE TENSAN_THREAD_ANNOTATION(try_acquire_capability(true))
#define TENSAN_RELEASES(...) TENSAN_THREAD_ANNOTATION(release_capability(__VA_ARGS__))
#define TENSAN_ASSERTS_HELD TENSAN_THREAD_ANNOTATION(assert_capability())
