#pragma once

#include <cstdint>

#include "tensan/base/arch/processor.h"
#include "tensan/base/memory.h"

// Where the current function was called from.
#define TENSAN_CALL_SITE()                                                                  \
  (::tensan::checker::CallSite{__builtin_return_address(0),                                 \
                               reinterpret_cast<uintptr_t>(TENSAN_CALLERS_STACK_POINTER()), \
                               *static_cast<const uintptr_t*>(__builtin_frame_address(0))})

namespace tensan::checker {

// The registers that a caller has when a call returns to it. A stack walk starts from these.
struct CallSite {
  void* return_address;
  uintptr_t stack_pointer;
  uintptr_t frame_pointer;
};

}  // namespace tensan::checker
