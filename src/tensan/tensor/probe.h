// Lets the operator audit count, fill and fail one thread's allocations.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

namespace tensan::internal {

// The pool always consults the current probe. So do malloc and new, in programs
// that link tensan::check.
class Probe {
 public:
  Probe();

  static inline constinit thread_local Probe* current = nullptr;
  static uint64_t current_id() { return current != nullptr ? current->id_ : 0; }

  // Counts an allocation, and returns false if it must fail.
  bool allows_allocation() {
    ++allocations;
    return allocations < first_refused || allocations > last_refused;
  }

  void note_allocation(void* block, size_t size_bytes);

  // Called when a tensor's data is accessed. `maker` is the id of the probe under which the tensor
  // was made. If `forbids_other_tensors`, a tensor from outside this probe is reported.
  void note_tensor(uint64_t maker, size_t size_bytes) const;

  std::optional<std::byte> fill;  // If set, new blocks are filled with this byte.
  bool forbids_other_tensors = false;
  bool ignores_fences = false;

  int64_t allocations = 0;
  int64_t first_refused = 0;  // The range of allocations to fail, counting from 1.
  int64_t last_refused = 0;
  int64_t live_blocks = 0;

 private:
  uint64_t id_;
};

// Makes `probe`, which may be null, the current one until the end of the scope.
class ProbeScope {
 public:
  explicit ProbeScope(Probe* probe) : previous_(std::exchange(Probe::current, probe)) {}
  ProbeScope(const ProbeScope&) = delete;
  ProbeScope& operator=(const ProbeScope&) = delete;
  ~ProbeScope() { Probe::current = previous_; }

 private:
  Probe* previous_;
};

}  // namespace tensan::internal
