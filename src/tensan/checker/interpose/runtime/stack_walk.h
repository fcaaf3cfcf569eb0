// Walks the calling thread's stack with libgcc. That is far slower than QuickUnwinder, but it
// passes through the frames of signals. It is async-signal-safe.
#pragma once

#include <unwind.h>

#include <cstdint>

#include "tensan/base/memory.h"

namespace tensan::checker {

struct WalkedFrame {
  uintptr_t instruction;  // A return address, unless the frame was interrupted.
  uintptr_t stack_pointer;
  void* function;
  bool was_interrupted;  // By a signal. The frame before it is the kernel's way back from there.
};

// Calls `visit(frame)` from the innermost frame outwards, for as long as that returns true.
template <class Visit>
void walk_stack(const Visit& visit) {
  struct Walk {
    const Visit& visit;
    int frames_left = 4096;
  } walk = {visit};
  const auto step = [](_Unwind_Context* context, void* state) {
    auto& [given, frames_left] = *static_cast<Walk*>(state);
    int was_interrupted = 0;
    const uintptr_t instruction = _Unwind_GetIPInfo(context, &was_interrupted);
    const bool goes_on = instruction != 0 && --frames_left > 0 &&
                         given(WalkedFrame{instruction, _Unwind_GetCFA(context),
                                           internal::pointer_to(_Unwind_GetRegionStart(context)),
                                           was_interrupted != 0});
    return goes_on ? _URC_NO_REASON : _URC_END_OF_STACK;
  };
  _Unwind_Backtrace(step, &walk);
}

}  // namespace tensan::checker
