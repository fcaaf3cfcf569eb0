#include "tensan/contracts/inspection.h"

#include <cstring>
#include <optional>

namespace tensan::contracts {
namespace {

// The offset of the first element in the footprint for which `test` holds.
template <class Test>
std::optional<int64_t> find_element(const Footprint& footprint, const Test& test) {
  for (int64_t line = footprint.first_line(); line < footprint.end_line(); ++line) {
    const Footprint::Run run = footprint.run(line);
    // This loop has no exit, so that it is vectorised.
    int64_t found = 0;
    for (int64_t offset = run.begin; offset < run.end; ++offset) found += test(offset) ? 1 : 0;
    for (int64_t offset = run.begin; found > 0 && offset < run.end; ++offset) {
      if (test(offset)) return offset;
    }
  }
  return std::nullopt;
}

// Numbers are read as bits, since arithmetic on them could raise the program's floating-point
// flags.
template <class Bits>
Bits bits_at(const void* array, int64_t offset) {
  Bits bits = 0;
  std::memcpy(&bits, static_cast<const char*>(array) + (offset * int64_t{sizeof bits}),
              sizeof bits);
  return bits;
}

bool is_non_finite(const void* reals, int64_t offset, bool single) {
  constexpr uint32_t kFloatExponent = 0x7f800000;
  constexpr uint64_t kDoubleExponent = 0x7ff0000000000000;
  return single ? (bits_at<uint32_t>(reals, offset) & kFloatExponent) == kFloatExponent
                : (bits_at<uint64_t>(reals, offset) & kDoubleExponent) == kDoubleExponent;
}

bool is_zero(const void* reals, int64_t offset, bool single) {
  return single ? (bits_at<uint32_t>(reals, offset) & INT32_MAX) == 0
                : (bits_at<uint64_t>(reals, offset) & INT64_MAX) == 0;
}

// Selecting either eigenvalue of a real Schur form's 2x2 block selects both.
int64_t count_selected(const Call& call, size_t index, int64_t length) {
  const size_t matrix = call.argument(index).partner;
  const Precision precision = call.signature().routine().precision;
  const int64_t leading = call.value(call.argument(matrix).spacing);
  int64_t count = 0;
  for (int64_t j = 0; j < length; ++j) {
    const int64_t below = (j * (leading + 1)) + (call.is_row_major() ? leading : 1);
    const bool is_pair = !is_complex(precision) && j + 1 < length &&
                         !is_zero(call.address(matrix), below, is_single(precision));
    if (call.integer_at(index, j) != 0 || (is_pair && call.integer_at(index, j + 1) != 0)) {
      count += is_pair ? 2 : 1;
    }
    if (is_pair) ++j;
  }
  return count;
}

// Negative pivots come in twos, one for each row of a 2x2 block.
std::optional<int64_t> find_unpaired_pivot(const Call& call, size_t index) {
  const int64_t length = call.extent(index);
  for (int64_t i = 0; i < length; ++i) {
    if (call.integer_at(index, i) > 0) continue;
    if (i + 1 == length || call.integer_at(index, i + 1) > 0) return i;
    ++i;
  }
  return std::nullopt;
}

// Returns whether any array stands for a number in the formulas.
bool summarise_arrays(Call& call) {
  bool any = false;
  for (const size_t index : Each(call.signature().inspected() & call.referenced())) {
    const Summary summary = call.argument(index).summary;
    if (summary == Summary::kNone) continue;
    int64_t value = 0;
    if (summary == Summary::kSelected) {
      value = count_selected(call, index, call.extent(index));
    } else {
      find_element(call.footprint(index), [&](int64_t offset) {
        value = std::max(value, call.integer_at(index, offset));
        return false;
      });
    }
    call.set(index, value);
    any = true;
  }
  return any;
}

}  // namespace

bool Inspector::check_sizes(Call& call) {
  call.evaluate();
  return check_scalars(call) && check_extents(call, call.referenced());
}

bool Inspector::inspect(Call& call) {
  if (!check_sizes(call)) return false;
  return call.signature().inspected() == 0 ? check_overlaps(call) : inspect_contents(call);
}

[[gnu::noinline]] bool Inspector::inspect_contents(Call& call) {
  if (!check_elements(call) || (summarise_arrays(call) && !check_sizes(call)) ||
      !check_overlaps(call))
    return false;
  if (reads_numbers_ && !call.is_query()) check_numbers(call);
  return true;
}

[[gnu::noinline]] bool Inspector::inspect_results(Call& call) {
  if (!call.take_results()) return false;

  call.evaluate();
  uint64_t grown = 0;
  for (const size_t index : Each(call.referenced() & call.signature().arrays())) {
    const int64_t earlier = (touched_ & bit(index)) != 0 ? extents_[index] : 0;
    if (call.extent(index) > earlier) grown |= bit(index);
  }
  return check_extents(call, grown);
}

bool Inspector::reject(const Call& call, const Violation& violation) {
  on_violation(call, violation);
  return false;
}

// A length that has wrapped around is explained by the overflow, so lengths come last.
bool Inspector::check_scalars(const Call& call) {
  const Signature& signature = call.signature();
  if (const uint64_t illegal = call.illegal() & ~signature.workspaces(); illegal != 0) {
    return reject(call, {Fault::kIllegalScalar, *Each(illegal)});
  }
  if (signature.integer_bytes() == sizeof(int32_t)) {
    for (const size_t index : Each(signature.workspaces())) {
      const bool is_length = call.argument(index).role == Role::kLength;
      const bool has_length = (signature.workspaces() & bit(index + 1)) != 0 &&
                              call.argument(index + 1).role == Role::kLength;
      if (is_length ? call.need(index).least > INT32_MAX
                    : !has_length && call.extent(index) > INT32_MAX) {
        return reject(call, {Fault::kSizeOverflow, index});
      }
    }
  }
  return call.illegal() == 0 || reject(call, {Fault::kIllegalScalar, *Each(call.illegal())});
}

bool Inspector::check_extents(const Call& call, uint64_t arguments) {
  bool passed = true;
  touched_ = 0;
  for (const size_t index : Each(arguments)) {
    const int64_t extent = extents_[index] = call.extent(index);
    if (extent == 0) continue;
    touched_ |= bit(index);
    largest_extent_ = std::max(largest_extent_, extent);
    if (call.address(index) == nullptr) {
      passed = reject(call, {Fault::kNullArray, index});
      continue;
    }
    const int64_t needed = extent * static_cast<int64_t>(call.signature().element_bytes(index));
    const Room room = measure(call, index, needed);
    if (room.state == Room::State::kFreed) {
      passed = reject(call, {Fault::kFreedArray, index});
    } else if (room.state == Room::State::kLive && room.bytes < needed) {
      passed = reject(
          call, {.fault = Fault::kShortArray, .argument = index, .available_bytes = room.bytes});
    }
  }
  return passed;
}

bool Inspector::check_elements(const Call& call) {
  for (const size_t index : Each(call.signature().inspected() & touched_ & ~call.written())) {
    const Argument& argument = call.argument(index);
    if (!argument.has_values) continue;
    const Need& need = call.need(index);
    auto offset = find_element(call.footprint(index), [&](int64_t each) {
      const int64_t value = call.integer_at(index, each);
      return value < need.least || value > need.most || (argument.excludes_zero && value == 0);
    });
    if (!offset && argument.excludes_zero) offset = find_unpaired_pivot(call, index);
    if (offset)
      return reject(call, {.fault = Fault::kIllegalElement, .argument = index, .offset = *offset});
  }
  return true;
}

// Single results are left out: it is common to give one variable for several that are not wanted.
bool Inspector::check_overlaps(const Call& call) {
  const auto start = [&](size_t index) { return reinterpret_cast<uintptr_t>(call.address(index)); };
  const auto end = [&](size_t index) {
    return start(index) +
           (static_cast<size_t>(extents_[index]) * call.signature().element_bytes(index));
  };
  const uint64_t arrays = touched_ & call.signature().arrays();
  for (const size_t output : Each(arrays & call.written())) {
    // Of two outputs, the later is blamed.
    for (const size_t other : Each(arrays & (~call.written() | (bit(output) - 1)))) {
      if (start(output) < end(other) && start(other) < end(output) &&
          !check_overlap(call, output, other))
        return false;
    }
  }
  return true;
}

[[gnu::noinline]] bool Inspector::check_overlap(const Call& call, size_t output, size_t other) {
  const Argument& argument = call.argument(output);
  if (argument.partner == other && argument.summary == Summary::kNone &&
      call.address(output) == call.address(other) &&
      call.value(argument.spacing) == call.value(call.argument(other).spacing)) {
    return true;
  }
  const auto place = [&](size_t index) {
    return Placed{call.footprint(index), reinterpret_cast<uintptr_t>(call.address(index)),
                  call.signature().element_bytes(index)};
  };
  const Placed written = place(output);
  const uintptr_t shared = first_shared_address(written, place(other));
  return shared == 0 ||
         reject(call, {Fault::kOverlap, output, other,
                       static_cast<int64_t>((shared - written.address) / written.element_bytes)});
}

void Inspector::check_numbers(const Call& call) {
  const Precision precision = call.signature().routine().precision;
  const bool single = is_single(precision);
  for (const size_t index : Each(call.signature().inspected() & touched_)) {
    const Argument& argument = call.argument(index);
    if (!argument.must_be_finite) continue;
    const Shape& shape = call.need(index).finite;
    const Footprint all = call.footprint(index, shape);
    const void* const reals = call.address(index);
    std::optional<int64_t> offset;
    if (!is_complex(precision) || argument.element == Element::kReal) {
      offset = find_element(all, [&](int64_t each) { return is_non_finite(reals, each, single); });
    } else {
      // Half of a complex matrix stands for a Hermitian one, whose diagonal is taken to be real.
      Shape with_imaginary_parts = shape;
      if (shape.below == 0 || shape.above == 0) {
        (shape.below == 0 ? with_imaginary_parts.below : with_imaginary_parts.above) = -1;
      }
      offset =
          find_element(all, [&](int64_t each) { return is_non_finite(reals, 2 * each, single); });
      if (!offset) {
        offset = find_element(call.footprint(index, with_imaginary_parts), [&](int64_t each) {
          return is_non_finite(reals, (2 * each) + 1, single);
        });
      }
    }
    if (offset)
      return on_violation(call, {.fault = Fault::kNonFinite, .argument = index, .offset = *offset});
  }
}

}  // namespace tensan::contracts
