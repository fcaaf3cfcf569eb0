#define UNW_LOCAL_ONLY
#include <libunwind.h>

#include <cstdint>

#include "tensan/base/sanitizers/tsan.h"
#include "tensan/diag/unwind/unwinder.h"

int tensan::internal::unwind(void** frames, int capacity) {
  // libunwind is not instrumented, so TSan sees its calls to libc but not the atomics that order
  // them, such as the flag by which it publishes its signal mask.
  const HiddenFromTsan hidden;
  const int count = unw_backtrace(frames, capacity);
#ifdef __aarch64__
  // On aarch64, libunwind 1.6 gives each return address minus one. A true one is a
  // multiple of four.
  for (int i = 0; i < count; ++i) {
    if (reinterpret_cast<uintptr_t>(frames[i]) % 4 == 3)
      frames[i] = static_cast<char*>(frames[i]) + 1;
  }
#endif
  return count;
}
