// An element count is computed in 32 bits.

#include <cstdint>

#include "sanitizers/specimens/specimen.h"

void run_specimen(bool faulty) {
  const int32_t order = opaque(50000);
  opaque(faulty ? static_cast<int64_t>(opaque(order * order)) : int64_t{order} * order);
}
