#include "tests/diag/injection.h"

#include <atomic>
#include <cstddef>
#include <new>
#include <utility>

namespace tensan::test {
namespace {

std::atomic<int> allocations_left{-1};
std::atomic<bool> allocation_failed{false};

bool may_unwind() {
  return before_unwinding == nullptr || std::exchange(before_unwinding, nullptr)();
}

}  // namespace

bool (*before_unwinding)() = nullptr;
void (*before_libdw)() = nullptr;

void allow_allocations(int count) {
  if (count >= 0) allocation_failed = false;
  allocations_left = count;
}

bool an_allocation_failed() { return allocation_failed; }

}  // namespace tensan::test

using namespace tensan::test;

// NOLINTBEGIN(readability-identifier-naming)
#ifdef WITH_LIBUNWIND
extern "C" int __real_unw_backtrace(void** frames, int capacity);
extern "C" int __wrap_unw_backtrace(void** frames, int capacity) {
  return may_unwind() ? __real_unw_backtrace(frames, capacity) : -1;
}
#endif

extern "C" int __real__Unwind_Backtrace(void* visit, void* state);
extern "C" int __wrap__Unwind_Backtrace(void* visit, void* state) {
  constexpr int kFatalError = 3;
  return may_unwind() ? __real__Unwind_Backtrace(visit, state) : kFatalError;
}

extern "C" void* __real_dwfl_begin(const void* callbacks);
extern "C" void* __wrap_dwfl_begin(const void* callbacks) {
  if (before_libdw != nullptr) before_libdw();
  return __real_dwfl_begin(callbacks);
}

extern "C" void* __real__Znwm(size_t size);
extern "C" void* __wrap__Znwm(size_t size) {
  if (allocations_left == 0) {
    allocation_failed = true;
    throw std::bad_alloc();
  }
  if (allocations_left > 0) --allocations_left;
  return __real__Znwm(size);
}
// NOLINTEND(readability-identifier-naming)
