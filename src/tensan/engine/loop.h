#pragma once

#include <atomic>
#include <cstdint>
#include <exception>

#include "tensan/engine/parallel_for.h"
#include "tensan/engine/thread_context.h"

namespace tensan::internal {

// One call of parallel_for, cut into chunks that any number of threads claim in order.
class Loop {
 public:
  Loop(Engine& engine, int64_t begin, int64_t end, int64_t grain, LoopBody body);

  int chunk_count() const { return chunk_count_; }
  bool has_unclaimed_chunks() const {
    return next_chunk_.load(std::memory_order_relaxed) < chunk_count_;
  }

  // Runs chunks until none is left, in the context of the task that started the loop.
  void work() noexcept;

  // Has the chunks claimed from last to first instead. Call before any work().
  void reverse() { reversed_ = true; }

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
  bool reversed_ = false;
  std::atomic<int> next_chunk_{0};

  std::atomic_flag failure_lock_;
  int failed_chunk_ = 0;
  std::exception_ptr error_;
};

}  // namespace tensan::internal
