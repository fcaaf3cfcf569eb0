// Checks each problem of a batched call against the contract of the unbatched routine.
#pragma once

#include "tensan/checker/core/arguments.h"
#include "tensan/checker/interpose/blas/heap_inspector.h"

namespace tensan::checker {

class BatchInspector final : public HeapInspector {
 public:
  BatchInspector(const ArgumentReader& reader, const SavedCall& saved, const RefusalWatch& refusals)
      : HeapInspector(refusals), reader_(reader), saved_(saved) {}

  // Stops at the first problem that fails or raises a doubt, which `call` then holds.
  void inspect_all(contracts::Call& call);

  Circumstances circumstances() const override;

 private:
  using Kind = contracts::Parameter::Kind;

  void inspect_strided(contracts::Call& call, int64_t count);
  void inspect_groups(contracts::Call& call, int64_t groups);
  bool inspect_problem(contracts::Call& call);
  bool check_lists(const contracts::Call& call, bool of_arrays, int64_t entries);
  void check_neighbours(const contracts::Call& call);

  // The value of the integer parameter that has this kind and concerns this argument.
  int64_t integer(const contracts::Call& call, Kind kind, size_t argument = contracts::kNoArgument,
                  size_t entry = 0) const;

  contracts::Room measure(const contracts::Call& call, size_t argument,
                          int64_t wanted_bytes) override;

  const ArgumentReader& reader_;
  const SavedCall& saved_;
  int64_t problem_ = 0;
};

}  // namespace tensan::checker
