#pragma once

#include <array>
#include <cstdint>
#include <exception>

#include "tensan/base/sync/atomic.h"
#include "tensan/base/sync/mutex.h"
#include "tensan/engine/parallel_for.h"
#include "tensan/engine/tasks/thread_context.h"

namespace tensan::internal {

// One call of parallel_for, cut into chunks that any number of threads claim from its two ends.
class Loop {
 public:
  Loop(Engine& engine, int64_t begin, int64_t end, int64_t grain, LoopBody body);

  Task* task() const { return context_.frame != nullptr ? context_.frame->task : nullptr; }
  int chunk_count() const { return chunk_count_; }
  bool has_unclaimed_chunks() const {
    return claims_.load(std::memory_order_relaxed) < chunk_count_;
  }

  // Runs chunks until none is left, in the context of the task that started the loop. Helpers start
  // at the back, so that from one loop to the next a chunk tends to stay in the same thread's
  // cache.
  enum class End : uint8_t { kFront, kBack };
  void work(End end = End::kFront) noexcept;

  // Call once every work() has returned.
  void rethrow_if_failed() const;

  int helpers = 0;  // Workers inside work(); guarded by the Core's lock.

 private:
  void record_failure(int chunk) noexcept;

  const int64_t begin_;
  const int64_t end_;
  const int64_t chunk_size_;
  const int chunk_count_;
  const LoopBody body_;
  const ThreadContext context_;
  Atomic<int> claims_{0};
  std::array<Atomic<int>, 2> claims_by_end_ = {};

  Mutex failure_mutex_{LockRank::kLoopFailure};  // Taken to write the next two members.
  Atomic<int> failed_chunk_{chunk_count_};
  std::exception_ptr error_;
};

}  // namespace tensan::internal
