#include "tensan/engine/threads/loop.h"

#include <algorithm>
#include <utility>

#include "tensan/base/system/thread.h"

namespace tensan::internal {
namespace {

// Enough to balance any machine's workers, and few enough for claiming them to cost nothing.
constexpr int64_t kMostChunks = 256;

int64_t div_ceil(int64_t positive, int64_t divisor) { return ((positive - 1) / divisor) + 1; }

}  // namespace

Loop::Loop(Engine& engine, int64_t begin, int64_t end, int64_t grain, LoopBody body)
    : begin_(begin),
      end_(end),
      chunk_size_(std::max(grain, div_ceil(end - begin, kMostChunks))),
      chunk_count_(static_cast<int>(div_ceil(end - begin, chunk_size_))),
      body_(body),
      context_{.engine = &engine, .frame = this_thread.frame, .in_loop = true} {}

void Loop::work(End end) noexcept {
  note_thread_locals();
  const ThreadContext outer = std::exchange(this_thread, context_);
  while (claims_.fetch_add(1, std::memory_order_relaxed) < chunk_count_) {
    const int turn =
        claims_by_end_[static_cast<size_t>(end)].fetch_add(1, std::memory_order_relaxed);
    const int chunk = end == End::kFront ? turn : chunk_count_ - 1 - turn;
    if (chunk > failed_chunk_.load(std::memory_order_relaxed)) continue;
    const int64_t first = begin_ + (chunk * chunk_size_);
    try {
      body_.call(body_.callable, first, first + std::min(chunk_size_, end_ - first));
    } catch (...) {
      record_failure(chunk);
    }
  }
  this_thread = outer;
}

// Keeps the lowest chunk's error. Those below it still run, so the caller gets the same error at
// any thread count.
void Loop::record_failure(int chunk) noexcept {
  // Declared before the lock, so that an exception's destructor runs unlocked.
  std::exception_ptr error = std::current_exception();
  const MutexLock lock(failure_mutex_);
  if (chunk < failed_chunk_.load(std::memory_order_relaxed)) {
    failed_chunk_.store(chunk, std::memory_order_relaxed);
    std::swap(error_, error);
  }
}

void Loop::rethrow_if_failed() const {
  if (error_) std::rethrow_exception(error_);
}

}  // namespace tensan::internal
