// Small calls come in loops, with the same scalars each time. So each thread remembers what the
// contract made of its latest ones, and a repeat has only its arrays checked.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <utility>

#include "tensan/contracts/contract.h"
#include "tensan/preload/calls/stubs.h"
#include "tensan/preload/heap/bounds.h"
#include "tensan/preload/support/per_thread.h"

namespace tensan::preload {

class BlasRoutine;

// A call's scalars, in any order that is fixed for its routine.
class Scalars {
 public:
  void add(int64_t value) {
    values_[size_++] = value;
    hash_ = std::rotl(hash_, 5) + static_cast<uint64_t>(value);
  }

  int64_t operator[](size_t place) const { return values_[place]; }
  uint64_t hash() const { return hash_; }

  bool operator==(const Scalars& other) const {
    int64_t difference = 0;
    for (size_t i = 0; i < size_; ++i) difference |= values_[i] ^ other.values_[i];
    return difference == 0;
  }

 private:
  size_t size_ = 0;
  uint64_t hash_ = 0;
  std::array<int64_t, contracts::kMostArguments + 1> values_;
};

// A call that passed, and whose verdict rested on nothing but its scalars and where its arrays
// were.
class Precedent {
 public:
  // The one that a call would match or replace. Null in a thread that is ending.
  static Precedent* place_for(const BlasRoutine& routine, const Scalars& scalars) {
    constexpr int kBits = 4;
    auto* const all = PerThread<std::array<Precedent, 1 << kBits>, Part::kPrecedents>::own();
    const uint64_t hash =
        (scalars.hash() + reinterpret_cast<uintptr_t>(&routine)) * 0x9e3779b97f4a7c15;
    return all != nullptr ? &(*all)[hash >> (64 - kBits)] : nullptr;
  }

  // Whether the same scalars asked last time too. Keeping those that never repeat would waste time.
  bool is_asked_again(const Scalars& scalars) {
    return std::exchange(last_asked_, scalars.hash()) == scalars.hash();
  }

  void reset(const BlasRoutine& routine, const Scalars& scalars) {
    routine_ = &routine;
    scalars_ = scalars;
    size_ = 0;
  }
  void add_argument(uint8_t place, int64_t size_bytes, bool is_array, bool is_written) {
    spans_[size_++] = {size_bytes, place, is_array, is_written};
  }

  // If the call certainly passes too, how many of its arrays are of unknown extent.
  std::optional<uint64_t> clear(const BlasRoutine& routine, const Scalars& scalars,
                                const SavedCall& call) const {
    if (routine_ != &routine || !(scalars == scalars_)) return std::nullopt;
    uint64_t unknown_extents = 0;
    for (const Span& span : std::span(spans_).first(size_)) {
      const void* const start = call.pointer<const void>(span.place);
      const contracts::Room room = measure_room(start, span.size_bytes);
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
  uint64_t last_asked_ = 0;
  size_t size_ = 0;
  Scalars scalars_;
  std::array<Span, contracts::kMostArguments> spans_;
};

}  // namespace tensan::preload
