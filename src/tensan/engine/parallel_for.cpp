#include "tensan/engine/parallel_for.h"

#include "tensan/diag/fail.h"
#include "tensan/engine/core/core.h"
#include "tensan/engine/threads/loop.h"

namespace tensan::internal {

void parallel_for(int64_t begin, int64_t end, int64_t grain, LoopBody body) {
  if (grain < 1) fail("parallel_for: expected a grain of at least 1, got {}", grain);
  if (end <= begin) return;
  if (int64_t size = 0; __builtin_sub_overflow(end, begin, &size)) {
    fail("parallel_for: the length of [{}, {}) overflows", begin, end);
  }

  Engine& engine = current_engine();
  Loop loop(engine, begin, end, grain, body);
  if (loop.chunk_count() == 1 || this_thread.in_loop) {
    loop.work();
  } else {
    Core::of(engine).share(loop);
  }
  loop.rethrow_if_failed();
}

}  // namespace tensan::internal
