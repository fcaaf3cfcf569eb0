#include "tensan/preload/blas/routine.h"

#include <bit>
#include <cstring>

#include "tensan/contracts/inspection.h"
#include "tensan/preload/blas/activity.h"
#include "tensan/preload/blas/findings.h"
#include "tensan/preload/heap/bounds.h"
#include "tensan/preload/support/memory.h"
#include "tensan/preload/support/sanitizers.h"
#include "tensan/preload/support/session.h"

namespace tensan::preload {
namespace {

using contracts::Argument;
using contracts::Call;
using contracts::Interface;
using contracts::Role;

template <class T>
T load(const void* address, size_t index = 0) {
  T value;
  std::memcpy(&value, static_cast<const char*>(address) + (index * sizeof value), sizeof value);
  return value;
}

class HeapInspector final : public contracts::Inspector {
 public:
  HeapInspector() : Inspector(/*reads_numbers=*/true) {}

  uint64_t unknown_extents = 0;

 private:
  contracts::Room measure(const Call& call, size_t argument, int64_t wanted_bytes) override {
    const contracts::Room room = measure_room(call.address(argument), wanted_bytes);
    if (room.state == contracts::Room::State::kUnknown && call.argument(argument).is_array())
      ++unknown_extents;
    return room;
  }

  void on_violation(const Call& call, const contracts::Violation& violation) override {
    report_violation(call, violation);
  }
};

void tell_tsan(const Call& call, void* caller) {
  contracts::for_each_access(call, [&](const void* start, size_t size_bytes, bool is_written) {
    (is_written ? __tsan_write_range_pc : __tsan_read_range_pc)(start, size_bytes, caller);
  });
}

bool has_two_parts(const contracts::Signature& signature, size_t argument) {
  return is_complex(signature.routine().precision) &&
         signature.contract().arguments[argument].element == contracts::Element::kScalar;
}

}  // namespace

const BlasRoutine* BlasRoutine::make(const BlasStub& stub, const Module& library) {
  const contracts::Routine& routine = contracts::routines()[stub.entry_point.routine];
  const bool returns_complex =
      stub.entry_point.interface == Interface::kFortran && is_complex(routine.precision) &&
      routine.contract().arguments.back().domain == contracts::Domain::kCblas;
  if (returns_complex && returns_complex_through_argument(library, stub.decoration)) return nullptr;
  return &make_for_good<BlasRoutine>(stub, library);
}

// Places follow the System V calling convention.
BlasRoutine::BlasRoutine(const BlasStub& stub, const Module& library)
    : signature_(contracts::routines()[stub.entry_point.routine],
                 contracts::routines()[stub.entry_point.routine].contract(),
                 stub.entry_point.interface, find_integer_bytes(library, stub.decoration)),
      pool_size_(find_pool_size(library, stub.decoration)),
      is_openblas_(is_openblas(library, stub.decoration)) {
  size_t integers = 0;
  size_t floats = 0;
  const auto next_integer = [&] {
    return integers < SavedCall::kIntegerRegisters ? integers++
                                                   : SavedCall::kFirstOnStack + stack_words_++;
  };
  for (size_t i = 0; const contracts::Parameter& parameter : signature_.parameters()) {
    const Form form = form_of(parameter);
    size_t place = SavedCall::kIntegerRegisters + floats;
    if (form == Form::kNumber && parameter.by_value) {
      floats +=
          (signature_.element_bytes(parameter.argument) + 7) / 8;  // No routine has over four.
    } else {
      place = next_integer();
    }
    slots_[i++] = {parameter.argument, static_cast<uint8_t>(place), form, parameter.by_value};
  }
  for (size_t i = 0; i < signature_.hidden_parameters(); ++i) next_integer();
  has_sizing_results_ =
      std::ranges::any_of(signature_.contract().arguments, &Argument::sizes_others);
}

BlasRoutine::Form BlasRoutine::form_of(const contracts::Parameter& parameter) const {
  if (parameter.argument == contracts::kNoArgument) return Form::kLayout;
  const Role role = signature_.contract().arguments[parameter.argument].role;
  if (role >= Role::kResult) return Form::kAddress;
  if (role == Role::kNumber) return Form::kNumber;
  if (role == Role::kLetter)
    return signature_.interface() == Interface::kCblas ? Form::kEnumerator : Form::kLetter;
  return role == Role::kCallback || signature_.integer_bytes() == sizeof(int64_t) ? Form::kInt64
                                                                                  : Form::kInt32;
}

int64_t BlasRoutine::read_letter(const Slot& slot, const void* value) const {
  const int given = load<unsigned char>(value);
  const int letter = given >= 'a' && given <= 'z' ? given - 'a' + 'A' : given;
  // OpenBLAS can conjugate a matrix without transposing it, which needs what 'N' does.
  if (letter == 'R' && is_openblas_ && signature_.contract().library == contracts::Library::kBlas &&
      signature_.contract().arguments[slot.argument].name.view().starts_with("trans")) {
    return 'N';
  }
  return letter;
}

// From the bits, since comparing a signalling NaN would raise one of the program's flags.
int64_t BlasRoutine::read_number(const Slot& slot, const void* value) const {
  const auto classify = [&]<class Bits>(Bits one) {
    const auto is_zero = [&](size_t part) {
      return static_cast<Bits>(load<Bits>(value, part) << 1) == 0;
    };
    if (has_two_parts(signature_, slot.argument) && !is_zero(1)) return 2;
    return is_zero(0) ? 0 : (load<Bits>(value) == one ? 1 : 2);
  };
  return is_single(signature_.routine().precision) ? classify(std::bit_cast<uint32_t>(1.0F))
                                                   : classify(std::bit_cast<uint64_t>(1.0));
}

bool BlasRoutine::read(const SavedCall& saved, Call& call) const {
  for (const Slot& slot : std::span(slots_).first(signature_.parameters().size())) {
    const void* const value =
        slot.by_value ? &saved.word(slot.place) : saved.pointer<const void>(slot.place);
    if (slot.form == Form::kAddress) {
      call.set_address(slot.argument, value);
    } else if (value == nullptr) {
      continue;  // It is legal for a scalar that the job does not read.
    } else if (slot.form == Form::kInt32) {
      call.set(slot.argument, load<int32_t>(value));
    } else if (slot.form == Form::kInt64) {
      call.set(slot.argument, load<int64_t>(value));
    } else if (slot.form == Form::kNumber) {
      call.set(slot.argument, read_number(slot, value));
    } else if (slot.form == Form::kLetter) {
      call.set(slot.argument, read_letter(slot, value));
    } else if (slot.form == Form::kEnumerator) {
      call.set(slot.argument, contracts::letter_from_cblas(
                                  call.argument(slot.argument).name.letters[0], load<int>(value)));
    } else {
      if (load<int>(value) != contracts::kRowMajor && load<int>(value) != contracts::kColumnMajor)
        return false;
      call.set_row_major(load<int>(value) == contracts::kRowMajor);
    }
  }
  return true;
}

void BlasRoutine::check(void* target, SavedCall& saved) const {
  Call call(signature_);
  HeapInspector inspector;
  count_call();
  const bool has_legal_layout = read(saved, call);
  if (!has_legal_layout) report_illegal_layout(call, static_cast<int>(saved.word(0)));
  const bool passed = has_legal_layout && inspector.inspect(call);
  if (inspector.unknown_extents > 0) count_unknown_extents(inspector.unknown_extents);
  if (passed && has_tsan()) tell_tsan(call, saved.frame.return_address);

  forward(target, saved, call, inspector.largest_extent());

  if (has_sizing_results_ && passed && has_succeeded(saved, call) &&
      inspector.inspect_results(call) && has_tsan()) {
    tell_tsan(call, saved.frame.return_address);
  }
}

bool BlasRoutine::needs_watching() const {
  return !is_in_blas_call() && (checks.fork || checks.crashes);
}

void BlasRoutine::watch(void* target, SavedCall& saved) const {
  Call call(signature_);
  int64_t largest_extent = 0;
  if (read(saved, call) && pool_size_ != nullptr) {
    call.evaluate();
    for (const size_t index : contracts::Each(call.illegal() == 0 ? signature_.arrays() : 0)) {
      largest_extent = std::max(largest_extent, call.extent(index));
    }
  }
  forward(target, saved, call, largest_extent);
}

void BlasRoutine::forward(void* target, SavedCall& saved, const Call& call,
                          int64_t largest_extent) const {
  const bool is_threaded =
      pool_size_ != nullptr && uses_threads(call, largest_extent) && pool_size_() > 1;
  const Call* const outer = enter_blas_call(call, is_threaded ? &saved.frame : nullptr);
  tensan_forward(target, saved, stack_words_);
  leave_blas_call(outer, is_threaded);
}

bool BlasRoutine::has_succeeded(const SavedCall& saved, const Call& call) const {
  if (call.is_query()) return false;
  if (signature_.interface() != Interface::kFortran)
    return static_cast<int32_t>(saved.integer_result) == 0;
  return call.integer_at(call.index_of("info"), 0) == 0;
}

}  // namespace tensan::preload
