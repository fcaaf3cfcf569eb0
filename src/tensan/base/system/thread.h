// Starting, naming and inspecting threads.
#pragma once

#include <pthread.h>

#include <cstddef>
#include <span>
#include <string_view>

namespace tensan::internal {

// A thread's stack must be this large to read debug information.
inline constexpr size_t kReporterStackBytes = size_t{4} << 20;

// The size of a stack's guard. A large frame would step over the default single page
// into another mapping.
inline constexpr size_t kStackGuardBytes = size_t{16} << 20;

// Starts a joinable thread with a stack of the given size, which std::thread cannot set.
// The stack is made larger if thread-locals would leave less than 64 KiB of it.
// Returns 0 or an errno value.
int start_thread(pthread_t& thread, size_t stack_bytes, void* (*main)(void*), void* argument);

// In a library that was loaded with dlopen, a thread's first use of any thread-local allocates,
// which a signal handler must not do. So code that sets a thread-local for a handler to read calls
// note_thread_locals(), and the handler reads thread-locals only if has_thread_locals().
void note_thread_locals() noexcept;
bool has_thread_locals() noexcept;

// At most 15 characters.
void name_this_thread(const char* name);

// How many CPUs this process may run on.
int available_cpus();

// The start of /proc/<process>/task/<thread>/<file>, or nothing. A `process` of 0 is this one.
// Async-signal-safe.
std::string_view read_thread_file(pid_t thread, const char* file, std::span<char> buffer,
                                  pid_t process = 0) noexcept;

// Whether the thread has gone, or is a main thread that has ended before the others.
// Async-signal-safe.
bool has_thread_ended(pid_t thread, pid_t process = 0) noexcept;

}  // namespace tensan::internal
