#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "tensan/base/sync/atomic.h"
#include "tensan/engine/engine.h"
#include "tensan/tensor/probe.h"

namespace tensan::internal {

// The memory that a tensor and its views share, and the engine variable that orders access to it.
class Storage {
 public:
  Storage(Engine& engine, size_t size_bytes, std::string name);

  // Wraps memory that the caller owns. `release` is called once it is no longer in use.
  Storage(Engine& engine, std::span<std::byte> memory, std::string name, Function<> release);

  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  // The memory is released once the tasks that declared the variable have finished.
  ~Storage();

  // Allocates on first use, so that a long queue of operators holds no memory for its outputs.
  std::byte* data();

  Engine& engine() const { return engine_; }
  Var var() const { return var_; }
  size_t size_bytes() const { return size_bytes_; }

  // Counts the operators that were pushed to overwrite it, so that a Tape can detect an overwrite.
  uint64_t version() const { return version_.load(std::memory_order_relaxed); }
  void note_overwrite() { version_.fetch_add(1, std::memory_order_relaxed); }

 private:
  Engine& engine_;
  const size_t size_bytes_;
  Var var_;
  Atomic<std::byte*> data_{nullptr};
  Atomic<uint64_t> version_{0};
  const uint64_t probe_id_ = Probe::current_id();
  Function<> release_;  // Empty if the memory is the pool's.
};

}  // namespace tensan::internal
