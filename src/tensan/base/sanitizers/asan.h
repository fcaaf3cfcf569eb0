// AddressSanitizer's interface, as functions that do nothing in other builds.
#pragma once

#include <cstddef>

namespace tensan::internal {

// Makes instrumented accesses to the range an error. Exact at the end of an accessible range;
// its start must be a multiple of 8.
void poison(const void* start, size_t size_bytes);
void unpoison(const void* start, size_t size_bytes);

// How many bytes from `start` may be accessed, up to `limit_bytes`. Without ASan, all of them.
size_t accessible_bytes(const void* start, size_t limit_bytes);

// Runs LeakSanitizer's exit-time check now.
void check_for_leaks();

// Calls `explain` with the faulting address after ASan has printed a report. There is one such
// callback in a process; a program that sets its own replaces this one.
void explain_asan_reports(void (*explain)(const void* address));

}  // namespace tensan::internal
