// Has every entry point, each of which does nothing, so that faulty calls can go ahead.

// NOLINTBEGIN(readability-identifier-naming)
#define TENSAN_C_ENTRY(number, name) \
  extern "C" int name() { return 1; }
#define TENSAN_FORTRAN_ENTRY(number, name) TENSAN_C_ENTRY(number, name##_)
#include "tensan/contracts/entry_points.def"
// NOLINTEND(readability-identifier-naming)
