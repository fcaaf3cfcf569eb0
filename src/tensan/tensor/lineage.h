// A tensor's lineage is the tensors that it was computed from. It is kept whether or not a Tape is
// recording, so that a backward pass can tell a true constant from the result of an operator that
// was not recorded.
//
// A lineage refers to storages without keeping them alive. Dead storages are eventually pruned, so
// an endless loop of operators uses bounded memory.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "tensan/tensor/tensor.h"

namespace tensan::internal {

class Storage;
struct Lineage;

// Tells whether a storage is gone, and keeps its address from being used again.
//
// The last of these frees the storage's memory. Under the audit engine TSan does not see the
// reference counts that order this after the storage's tasks, so it must not see this either.
class StorageLife {
 public:
  StorageLife() = default;
  explicit StorageLife(const Tensor& tensor);
  StorageLife(const StorageLife&) = default;
  StorageLife(StorageLife&&) = default;
  StorageLife& operator=(StorageLife other) noexcept;
  ~StorageLife();

  bool expired() const { return storage_.expired(); }

 private:
  std::weak_ptr<const Storage> storage_;
  bool is_hidden_ = false;
};

// What a storage held at one time.
struct Snapshot {
  const Storage* storage = nullptr;
  StorageLife life;
  uint64_t version = 0;
  std::shared_ptr<const Lineage> lineage = nullptr;
  bool through_gradient = false;  // For an ancestor: the path to it passes through a gradient.
};

// The lineage data that each storage carries.
struct History {
  std::shared_ptr<const Lineage> lineage;
  bool is_parameter = false;
};

Snapshot snapshot_of(const Tensor& tensor);

// The live storages that `snapshots` were computed from, directly or indirectly. Each comes with
// the latest version of it that was read.
std::vector<Snapshot> ancestors_of(std::span<const Snapshot> snapshots);

enum class Derivation : uint8_t { kOperator, kGradient };

// Records that `output` is being computed from `inputs`. If the write keeps some of the storage's
// old contents, list `output` among the inputs.
void note_derived(const Tensor& output, std::span<const Tensor> inputs, Derivation derivation);

// Records that a gradient with respect to this tensor was requested. From then on, overwriting it
// counts as an optimiser's update, which no later pass is meant to differentiate through.
void note_parameter(const Tensor& tensor);

}  // namespace tensan::internal
