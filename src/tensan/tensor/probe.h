// The operator audit's hold on the memory that one thread uses.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

namespace tensan::internal {

// The pool always consults the current probe. The heap does in programs that link tensan::check.
class Probe {
 public:
  Probe();

  static inline constinit thread_local Probe* current = nullptr;
  static uint64_t current_id() { return current != nullptr ? current->id_ : 0; }

  // Counts one more allocation.
  bool allows_allocation() {
    ++allocations;
    return allocations < first_refused || allocations > last_refused;
  }

  void note_allocation(void* block, size_t size_bytes);

  // Someone asks for the data of a tensor that was made under the probe with this id.
  void note_tensor(uint64_t maker, size_t size_bytes) const;

  std::optional<std::byte> fill;  // What fresh memory holds.
  bool forbids_other_tensors = false;
  bool ignores_fences = false;

  int64_t allocations = 0;
  int64_t first_refused = 0;  // Counting from 1.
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
