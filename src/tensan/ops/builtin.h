// The built-in operators. Each has a file of its own that defines <name>_record().
#pragma once

#include "tensan/ops/record.h"

#define TENSAN_BUILTIN_OPS(X) \
  X(bipartite_matching)       \
  X(index_copy)               \
  X(svd)

namespace tensan::internal {

#define TENSAN_X(name) OpRecord name##_record();
TENSAN_BUILTIN_OPS(TENSAN_X)
#undef TENSAN_X

}  // namespace tensan::internal
