// A cache of verdicts. Small BLAS calls come in loops, with the same scalars each time. So each
// thread remembers the extents that the contract gave for its latest calls, and a repeated call has
// only its arrays checked.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include <span>
#include "tensan/checker/core/arguments.h"
#include "tensan/contracts/inspection.h"

namespace tensan::checker {

class BlasRoutine;

// A call that passed, and whose verdict depended only on its scalars and its arrays' addresses.
class CachedVerdict {
 public:
  const BlasRoutine* routine() const { return routine_; }
  const Scalars& scalars() const { return scalars_; }

  // Counts a cache miss, and returns true for one in eight. Where the scalars never repeat,
  // replacing the verdict at every miss would only waste time.
  bool is_due_for_replacement() { return misses_++ % 8 == 0; }

  void reset(const BlasRoutine& routine, const Scalars& scalars) {
    routine_ = &routine;
    scalars_ = scalars;
    size_ = 0;
  }
  void add_argument(uint8_t place, int64_t size_bytes, bool is_array, bool is_written) {
    spans_[size_++] = {size_bytes, place, is_array, is_written};
  }

  // For a call with the same scalars. If it certainly passes too, returns how many of its
  // arrays are of unknown extent; otherwise returns nothing.
  // `measure(start, wanted_bytes, is_array)` gives a contracts::Room.
  template <class Measure>
  std::optional<uint64_t> try_to_pass(const SavedCall& call, const Measure& measure) const {
    uint64_t unknown_extents = 0;
    for (const Span& span : std::span(spans_).first(size_)) {
      const void* const start = call.pointer<const void>(span.place);
      const contracts::Room room = measure(start, span.size_bytes, span.is_array);
      const bool is_unknown = room.state == contracts::Room::State::kUnknown;
      if (is_unknown ? start == nullptr : room.bytes < span.size_bytes) return std::nullopt;
      unknown_extents += is_unknown && span.is_array ? 1 : 0;
      for (const Span* other = spans_.data(); other != &span; ++other) {
        if ((span.is_written || other->is_written) && span.begin(call) < other->end(call) &&
            other->begin(call) < span.end(call)) {
          return std::nullopt;
        }
      }
    }
    return unknown_extents;
  }

 private:
  struct Span {
    uint64_t begin(const SavedCall& call) const { return call.word(place); }
    uint64_t end(const SavedCall& call) const {
      return begin(call) + static_cast<uint64_t>(size_bytes);
    }

    int64_t size_bytes;
    uint8_t place;
    bool is_array;
    bool is_written;
  };

  const BlasRoutine* routine_ = nullptr;
  uint64_t misses_ = 0;
  size_t size_ = 0;
  Scalars scalars_ = {};
  std::array<Span, contracts::kMostArguments> spans_ = {};
};

}  // namespace tensan::checker
