// Checks a call against its contract.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "tensan/contracts/call.h"
#include "tensan/findings/kinds.h"

namespace tensan::contracts {

enum class Fault : uint8_t {
  kIllegalScalar,
  kSizeOverflow,
  kNullArray,
  kFreedArray,
  kShortArray,
  kIllegalElement,
  kOverlap,
  kNonFinite,
};

struct Violation {
  Fault fault;
  size_t argument;
  size_t other = kNoArgument;   // What the argument overlaps.
  int64_t offset = 0;           // Of the element at fault.
  int64_t available_bytes = 0;  // For an overlap, the bytes before it starts.
};

// What is known of the memory at an address.
struct Room {
  enum class State : uint8_t { kUnknown, kLive, kFreed };
  State state = State::kUnknown;
  int64_t bytes = 0;  // Bytes from the address on. Need not be exact beyond the size asked for.
};

class Inspector {
 public:
  // Evaluates the call and checks it. Returns true if every check ran and none found an error.
  bool inspect(Call& call);

  // The part of inspect() that reads no arrays. The call must already be evaluated.
  bool check_scalars(const Call& call);

  // After the routine has succeeded, checks the extents that depend on its results. Returns true if
  // there are such extents and all of them pass.
  bool inspect_results(Call& call);

  // After a call has passed inspection, the number of elements in its longest array.
  int64_t largest_extent() const { return largest_extent_; }

 protected:
  // `reads_numbers` is whether to look for NaN and infinity.
  explicit Inspector(bool reads_numbers) : reads_numbers_(reads_numbers) {}
  ~Inspector() = default;

 private:
  virtual Room measure(const Call& call, size_t argument, int64_t wanted_bytes) = 0;
  virtual void on_violation(const Call& call, const Violation& violation) = 0;

  // Called for a possible violation that the contract alone does not prove: the library may accept
  // the scalar, or never touch the missing part of the array. Return true to postpone the verdict,
  // or false to treat it as an error.
  virtual bool defer(const Call& /*call*/, const Violation& /*violation*/) { return false; }

  bool check_sizes(Call& call);
  [[gnu::cold, gnu::noinline]] bool check_illegal(const Call& call, bool of_lengths);
  [[gnu::cold, gnu::noinline]] bool reject_array(const Call& call, const Violation& violation);
  bool inspect_contents(Call& call);
  bool check_extents(const Call& call, uint64_t arguments);
  bool check_elements(const Call& call);
  bool check_overlaps(const Call& call);
  bool check_overlap(const Call& call, size_t output, size_t other);
  void check_numbers(const Call& call);
  [[gnu::cold, gnu::noinline]] bool reject(const Call& call, const Violation& violation);

  const bool reads_numbers_;
  int64_t largest_extent_ = 0;
  uint64_t touched_ = 0;
  std::array<int64_t, kMostArguments> extents_;  // Valid for the arguments in `touched_`.
};

internal::FindingKind kind_of(Fault fault);

// What is wrong, naming the routine and the argument, and then the call's scalars.
std::string describe(const Call& call, const Violation& violation);

// The likely cause, or nothing.
std::string hint(const Call& call, const Violation& violation);

// Calls `visit(address, size_bytes, is_written)` for each run of memory that the call touches.
template <class Visit>
void for_each_access(const Call& call, const Visit& visit) {
  for (const size_t index : Each(call.referenced() & ~call.unsure())) {
    const Footprint footprint = call.footprint(index);
    const auto bytes = static_cast<int64_t>(call.signature().element_bytes(index));
    for (int64_t line = footprint.first_line(); line < footprint.end_line(); ++line) {
      const Footprint::Run run = footprint.run(line);
      visit(static_cast<const char*>(call.address(index)) + (run.begin * bytes),
            static_cast<size_t>((run.end - run.begin) * bytes), (call.written() & bit(index)) != 0);
    }
  }
}

}  // namespace tensan::contracts
