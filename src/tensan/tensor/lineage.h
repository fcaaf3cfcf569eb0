// Which tensors a tensor was computed from. It is kept whether or not a Tape is recording, so that
// a backward pass can tell a constant from something that it has no record of.
//
// A lineage names storages without keeping them alive. Those that have died are forgotten in time,
// so an endless loop of operators holds a bounded amount.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "tensan/tensor/tensor.h"

namespace tensan::internal {

class Storage;
struct Lineage;

// What a storage held at one time.
struct Snapshot {
  const Storage* storage = nullptr;
  std::weak_ptr<const Storage> life;  // Also keeps the address from being used again.
  uint64_t version = 0;
  std::shared_ptr<const Lineage> lineage = nullptr;
  bool through_gradient = false;  // Of an ancestor: a gradient lies on the way to it.
};

// What each storage keeps.
struct History {
  std::shared_ptr<const Lineage> lineage;
  bool is_parameter = false;
};

Snapshot snapshot_of(const Tensor& tensor);

// The storages that these were computed from, at any remove, of those that are still alive. Each
// has the latest version that was read.
std::vector<Snapshot> ancestors_of(std::span<const Snapshot> snapshots);

enum class Derivation : uint8_t { kOperator, kGradient };

// Says that `output` is being computed from `inputs`. If it keeps some of what its storage held,
// list it among them.
void note_derived(const Tensor& output, std::span<const Tensor> inputs, Derivation derivation);

// Says that a gradient by this tensor was asked for. From then on, overwriting it is taken for an
// optimiser's update, which no later pass is meant to differentiate through.
void note_parameter(const Tensor& tensor);

}  // namespace tensan::internal
