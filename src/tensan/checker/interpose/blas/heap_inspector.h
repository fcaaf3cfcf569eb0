// Checks an intercepted call against its contract. It reports the violations that the contract
// proves. Those that depend on what the library does are kept as "doubts", for
// BlasRoutine::try_call to settle.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include "tensan/checker/interpose/blas/findings.h"
#include "tensan/checker/interpose/blas/refusals.h"
#include "tensan/checker/interpose/heap/bounds.h"
#include "tensan/checker/interpose/runtime/launcher.h"
#include "tensan/contracts/inspection.h"

namespace tensan::checker {

class HeapInspector : public contracts::Inspector {
 public:
  static constexpr size_t kMostDoubtfulArrays = 8;

  explicit HeapInspector(const RefusalWatch& refusals)
      : Inspector(/*reads_numbers=*/true), refusals_(refusals) {}
  virtual ~HeapInspector() = default;

  uint64_t unknown_extents() const { return unknown_extents_; }
  bool has_reported() const { return has_reported_; }
  bool has_reported(size_t array) const { return (reported_arrays_ & contracts::bit(array)) != 0; }

  bool has_doubts() const { return doubtful_scalar_ != contracts::kNoArgument || array_count_ > 0; }
  size_t doubtful_scalar() const { return doubtful_scalar_; }  // Or kNoArgument.
  std::span<const contracts::Violation> doubtful_arrays() const {
    return arrays_ ? std::span(*arrays_).first(array_count_)
                   : std::span<const contracts::Violation>();
  }

 protected:
  contracts::Room measure(const contracts::Call& call, size_t argument,
                          int64_t wanted_bytes) override {
    const contracts::Room room =
        measure_room(call.address(argument), wanted_bytes, call.argument(argument).is_array());
    if (room.state == contracts::Room::State::kUnknown && call.argument(argument).is_array())
      ++unknown_extents_;
    return room;
  }

  void on_violation(const contracts::Call& call, const contracts::Violation& violation) override {
    has_reported_ = true;
    // An observer goes on to its next test, which this overrun must not damage. So the array gets
    // a StandIn, as a doubtful one does.
    if (report_violation(call, violation, circumstances()) && is_observed() &&
        violation.fault == contracts::Fault::kShortArray && !call.has_returned()) {
      defer(call, violation);
      reported_arrays_ |= contracts::bit(violation.argument);
    }
  }

  virtual Circumstances circumstances() const { return {}; }

 private:
  [[gnu::cold, gnu::noinline]] bool defer(const contracts::Call& call,
                                          const contracts::Violation& violation) override {
    if (violation.fault == contracts::Fault::kIllegalScalar) {
      if (!refusals_.can_see_refusal()) return false;
      if (doubtful_scalar_ == contracts::kNoArgument) doubtful_scalar_ = violation.argument;
      return true;
    }
    // Drop a doubt about an array in a batch: its problems cannot each be given a StandIn.
    if (call.signature().routine().batching != contracts::Batching::kNone) return true;
    if (!arrays_) arrays_.emplace();
    for (contracts::Violation& earlier : std::span(*arrays_).first(array_count_)) {
      if (earlier.argument != violation.argument) continue;
      if (violation.available_bytes < earlier.available_bytes) earlier = violation;
      return true;
    }
    if (array_count_ < kMostDoubtfulArrays) (*arrays_)[array_count_++] = violation;
    return true;
  }

  const RefusalWatch& refusals_;
  uint64_t unknown_extents_ = 0;
  uint64_t reported_arrays_ = 0;
  bool has_reported_ = false;
  size_t doubtful_scalar_ = contracts::kNoArgument;
  size_t array_count_ = 0;
  std::optional<std::array<contracts::Violation, kMostDoubtfulArrays>> arrays_;
};

}  // namespace tensan::checker
