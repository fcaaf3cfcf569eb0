// The back end that uses libgcc's exception unwinder: always available, but much
// slower than libunwind.

#include <unwind.h>

#include "tensan/diag/unwind/unwinder.h"

int tensan::internal::unwind(void** frames, int capacity) {
  struct Room {
    void** next;
    void** end;
  } room = {frames, frames + capacity};
  const auto store = [](_Unwind_Context* frame, void* state) -> _Unwind_Reason_Code {
    auto& [next, end] = *static_cast<Room*>(state);
    void* pc = reinterpret_cast<void*>(_Unwind_GetIP(frame));  // NOLINT(performance-no-int-to-ptr)
    if (pc != nullptr) *next++ = pc;
    return pc != nullptr && next != end ? _URC_NO_REASON : _URC_END_OF_STACK;
  };
  _Unwind_Backtrace(store, &room);
  return static_cast<int>(room.next - frames);
}
