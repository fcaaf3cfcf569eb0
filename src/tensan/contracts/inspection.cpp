#include "tensan/contracts/inspection.h"

#include <cstdlib>
#include <cstring>
#include <optional>

#include "tensan/contracts/formulas.h"

namespace tensan::contracts {
namespace {

// The offset of the first element in the footprint for which `test` holds.
template <class Test>
std::optional<int64_t> find_element(const Footprint& footprint, const Test& test) {
  for (int64_t line = footprint.first_line(); line < footprint.end_line(); ++line) {
    const Footprint::Run run = footprint.run(line);
    // This loop has no early exit, so that the compiler can vectorise it.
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

// Sets the number that each summarised array stands for in formulas (see Summary). Returns whether
// there was such an array.
bool summarise_arrays(Call& call, uint64_t readable) {
  bool any = false;
  for (const size_t index : Each(call.signature().inspected() & call.referenced())) {
    const Summary summary = call.argument(index).summary;
    if (summary == Summary::kNone) continue;
    if ((readable & bit(index)) == 0 && call.extent(index) > 0) continue;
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

// Whether the call would do the right thing if the library let this illegal scalar pass.
bool is_harmless(const Call& call, size_t index) {
  const Role role = call.argument(index).role;
  if (role != Role::kLeading) return role == Role::kLength;
  const MatrixRegion& shape = call.need(index - 1).shape;
  if ((call.referenced() & bit(index - 1)) == 0 || shape.rows <= 0 || shape.columns <= 0)
    return true;
  return call.is_row_major() ? shape.rows == 1 && shape.diagonal < 0
                             : call.value(index) >= formulas::least_harmless_leading(shape);
}

// Whether the array's extent is only an upper bound on what the routine touches. That is so if it
// is `unsure`, or is a workspace with no length argument.
bool is_upper_bound(const Call& call, size_t index) {
  return (call.unsure() & bit(index)) != 0 ||
         (call.argument(index).role == Role::kScratch && !call.signature().has_length(index));
}

// Whether an array that is shorter than its extent may still be enough. For example, a caller may
// overstate the length of a workspace that has all that the routine needs.
bool may_suffice(const Call& call, size_t index, int64_t available_bytes) {
  if (is_upper_bound(call, index)) return true;
  const auto bytes = static_cast<int64_t>(call.signature().element_bytes(index));
  return call.argument(index).role == Role::kScratch &&
         available_bytes / bytes >= std::max<int64_t>(call.need(index + 1).least, 1);
}

// The address of a vector's element. With a negative increment the last comes first.
struct Strided {
  Strided(const Call& call, size_t index)
      : length(call.need(index).shape.rows),
        step(call.value(call.argument(index).spacing) *
             static_cast<int64_t>(call.signature().element_bytes(index))),
        lowest(reinterpret_cast<intptr_t>(call.address(index))) {}

  int64_t at(int64_t i) const { return lowest + ((step < 0 ? i + 1 - length : i) * step); }

  int64_t length;
  int64_t step;
  int64_t lowest;
};

// Whether a matrix is copied onto itself, or to lower addresses. The copy goes in order of address,
// so each element is read before its place is written. Programs shift and compact matrices so.
bool is_moved_down(const Call& call, size_t output, size_t input) {
  const MatrixRegion& shape = call.need(output).shape;
  return call.address(output) <= call.address(input) &&
         ((call.is_row_major() ? shape.rows : shape.columns) == 1 ||
          call.value(call.argument(output).spacing) <= call.value(call.argument(input).spacing));
}

// For an output that is computed element by element from its partner: whether the result is the
// same as if they were apart. Vector kernels take their steps in any order, so every element that
// two vectors share must have the same index in both.
bool is_safe_in_place(const Call& call, size_t output, size_t input) {
  const size_t spacing = call.argument(output).spacing;
  if (spacing == kNoArgument) return call.address(output) == call.address(input);
  if (call.argument(spacing).role == Role::kLeading) return is_moved_down(call, output, input);
  const Strided x(call, input);
  const Strided y(call, output);
  const auto bytes = static_cast<int64_t>(call.signature().element_bytes(output));
  if (x.lowest == y.lowest && x.step == y.step) return true;
  if ((x.lowest - y.lowest) % bytes != 0) return false;
  for (int64_t i = 0; i < y.length; ++i) {
    const int64_t offset = y.at(i) - x.lowest;
    const bool is_in_x =
        x.step == 0 ? offset == 0
                    : offset >= 0 && offset % x.step == 0 && offset / std::abs(x.step) < x.length;
    // With an increment of 0 every step reads the element, so it must keep its value.
    if (is_in_x && (y.at(i) != x.at(i) || (x.step == 0 && call.argument(output).is_input)))
      return false;
  }
  return true;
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
  if (!check_elements(call) || (summarise_arrays(call, touched_) && !check_sizes(call)) ||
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
    if (call.extent(index) > earlier && !is_upper_bound(call, index)) grown |= bit(index);
  }
  return check_extents(call, grown);
}

bool Inspector::reject(const Call& call, const Violation& violation) {
  on_violation(call, violation);
  return false;
}

// Checks sizes and letters before leading dimensions, whose bounds depend on them. After a deferred
// scalar, the inspection continues only if the extents are still meaningful.
bool Inspector::check_illegal(const Call& call, bool of_lengths) {
  for (const bool of_leading : {false, true}) {
    for (const size_t index : Each(call.illegal())) {
      const Role role = call.argument(index).role;
      if ((role == Role::kLength) != of_lengths || (role == Role::kLeading) != of_leading) continue;
      const Violation violation = {Fault::kIllegalScalar, index};
      const bool does_harm = !is_harmless(call, index);
      const bool is_certain = (!call.signature().contract().validates && does_harm) ||
                              role == Role::kCallback || (of_leading && does_harm);
      if (is_certain || !defer(call, violation)) return reject(call, violation);
      if (does_harm) return false;
    }
  }
  return true;
}

// If the violation is deferred, later checks skip the array: the memory past its end may not belong
// to the program.
bool Inspector::reject_array(const Call& call, const Violation& violation) {
  if (!may_suffice(call, violation.argument, violation.available_bytes) || !defer(call, violation))
    return reject(call, violation);
  touched_ &= ~bit(violation.argument);
  return true;
}

// Workspace lengths are checked last, so that one that has wrapped around is reported as a size
// overflow and not as an illegal value.
bool Inspector::check_scalars(const Call& call) {
  const Signature& signature = call.signature();
  if (call.illegal() != 0 && !check_illegal(call, /*of_lengths=*/false)) return false;
  if (signature.integer_bytes() == sizeof(int32_t)) {
    for (const size_t index : Each(signature.workspaces())) {
      const bool is_length = call.argument(index).role == Role::kLength;
      const bool has_length = !is_length && signature.has_length(index);
      if (is_length ? call.need(index).least > INT32_MAX
                    : !has_length && call.extent(index) > INT32_MAX) {
        return reject(call, {Fault::kSizeOverflow, index});
      }
    }
  }
  return call.illegal() == 0 || check_illegal(call, /*of_lengths=*/true);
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
      passed = reject_array(call, {Fault::kNullArray, index}) && passed;
      continue;
    }
    const int64_t needed = extent * static_cast<int64_t>(call.signature().element_bytes(index));
    const Room room = measure(call, index, needed);
    if (room.state == Room::State::kFreed) {
      passed = reject(call, {Fault::kFreedArray, index});
    } else if (room.state == Room::State::kLive && room.bytes < needed) {
      passed = reject_array(call, {.fault = Fault::kShortArray,
                                   .argument = index,
                                   .available_bytes = room.bytes}) &&
               passed;
    }
  }
  return passed;
}

bool Inspector::check_elements(const Call& call) {
  for (const size_t index :
       Each(call.signature().inspected() & touched_ & ~call.written() & ~call.unsure())) {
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

// Scalar outputs are not checked: callers often pass one dummy variable for several that they
// do not want.
bool Inspector::check_overlaps(const Call& call) {
  const auto start = [&](size_t index) { return reinterpret_cast<uintptr_t>(call.address(index)); };
  const auto end = [&](size_t index) {
    return start(index) +
           (static_cast<size_t>(extents_[index]) * call.signature().element_bytes(index));
  };
  const uint64_t arrays = touched_ & call.signature().arrays() & ~call.unsure();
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
      is_safe_in_place(call, output, other)) {
    return true;
  }
  const auto place = [&](size_t index) {
    return Placed{call.footprint(index), reinterpret_cast<uintptr_t>(call.address(index)),
                  call.signature().element_bytes(index)};
  };
  const Placed written = place(output);
  const uintptr_t shared = first_shared_address(written, place(other));
  if (shared == 0) return true;
  // A workspace that runs into another array is treated as a short array that ends there.
  for (const auto& [scratch, neighbour] : {std::pair(output, other), {other, output}}) {
    const auto bytes = static_cast<int64_t>(shared - place(scratch).address);
    const auto width = static_cast<int64_t>(call.signature().element_bytes(scratch));
    if (may_suffice(call, scratch, bytes) && call.address(scratch) <= call.address(neighbour))
      return reject_array(call, {Fault::kOverlap, scratch, neighbour, bytes / width, bytes});
  }
  return reject(call, {Fault::kOverlap, output, other,
                       static_cast<int64_t>((shared - written.address) / written.element_bytes)});
}

void Inspector::check_numbers(const Call& call) {
  const Precision precision = call.signature().routine().precision;
  const bool single = is_single(precision);
  for (const size_t index : Each(call.signature().inspected() & touched_)) {
    const Argument& argument = call.argument(index);
    if (!argument.must_be_finite) continue;
    const MatrixRegion& shape = call.need(index).finite;
    const Footprint all = call.footprint(index, shape);
    const void* const reals = call.address(index);
    std::optional<int64_t> offset;
    if (!is_complex(precision) || argument.element == Element::kReal) {
      offset = find_element(all, [&](int64_t each) { return is_non_finite(reals, each, single); });
    } else {
      // A triangle of a complex matrix stands for a Hermitian matrix, whose diagonal is assumed
      // real, so the diagonal's imaginary parts are skipped. A packed shape does not say where the
      // diagonal is, so only its real parts are read.
      MatrixRegion with_imaginary_parts = shape;
      if (shape.below == 0 || shape.above == 0) {
        (shape.below == 0 ? with_imaginary_parts.below : with_imaginary_parts.above) = -1;
      }
      offset =
          find_element(all, [&](int64_t each) { return is_non_finite(reals, 2 * each, single); });
      if (!offset && !argument.is_packed) {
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
