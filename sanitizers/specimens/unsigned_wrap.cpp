// The last index of an empty array wraps around.

#include <cstddef>

#include "sanitizers/specimens/specimen.h"

void run_specimen(bool faulty) {
  const auto size = opaque<size_t>(0);
  if (faulty || size > 0) opaque(size - 1);
}
