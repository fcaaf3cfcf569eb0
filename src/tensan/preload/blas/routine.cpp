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

[[gnu::noinline]] void tell_tsan(const Call& call, void* caller) {
  contracts::for_each_access(call, [&](const void* start, size_t size_bytes, bool is_written) {
    (is_written ? __tsan_write_range_pc : __tsan_read_range_pc)(start, size_bytes, caller);
  });
}

// A block of a large matrix, or a thin one, can have a long extent and little work.
bool is_dense(const Call& call) {
  constexpr int64_t kLeastSide = 128;
  const auto is_long = [&](std::string_view size) {
    return call.index_of(size) == contracts::kNoArgument ||
           call.value(call.index_of(size)) >= kLeastSide;
  };
  return is_long("m") && is_long("n") && is_long("k");
}

bool has_two_parts(const contracts::Signature& signature, size_t argument) {
  return is_complex(signature.routine().precision) &&
         signature.contract().arguments[argument].element == contracts::Element::kScalar;
}

}  // namespace

const BlasRoutine* BlasRoutine::make(const BlasStub& stub, const Module& library) {
  const contracts::Routine& routine = contracts::routines()[stub.entry_point.routine];
  if (!may_be_blas(library, stub)) return nullptr;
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
      threading_threshold_(threading_threshold(signature_.routine().name.view())),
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
    slots_[i++] = {parameter.argument, static_cast<uint8_t>(place), form, parameter.by_value,
                   form == Form::kNumber && has_two_parts(signature_, parameter.argument)};
  }
  std::ranges::sort(slots_, {}, &Slot::form);
  for (size_t i = 0; i < signature_.hidden_parameters(); ++i) next_integer();
  has_sizing_results_ =
      std::ranges::any_of(signature_.contract().arguments, &Argument::sizes_others);
}

BlasRoutine::Form BlasRoutine::form_of(const contracts::Parameter& parameter) const {
  if (parameter.argument == contracts::kNoArgument) return Form::kEnumerator;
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
    if (slot.has_two_parts && !is_zero(1)) return 2;
    return is_zero(0) ? 0 : (load<Bits>(value) == one ? 1 : 2);
  };
  return is_single(signature_.routine().precision) ? classify(std::bit_cast<uint32_t>(1.0F))
                                                   : classify(std::bit_cast<uint64_t>(1.0));
}

// Slots are grouped by form, as one branch that served them all would be hard to predict.
template <class Visit>
void BlasRoutine::for_each_scalar(const SavedCall& saved, const Visit& visit) const {
  size_t next = 0;
  const auto for_each = [&](Form form, const auto& decode) {
    for (; slots_[next].form == form; ++next) {
      const uint64_t& word = saved.word(slots_[next].place);
      // Null is legal for a scalar that the job does not read.
      const void* const value =
          slots_[next].by_value ? &word : saved.pointer<const void>(slots_[next].place);
      visit(next, value != nullptr ? int64_t{decode(value)} : 0);
    }
  };
  for_each(Form::kInt32, [](const void* value) { return load<int32_t>(value); });
  for_each(Form::kInt64, [](const void* value) { return load<int64_t>(value); });
  for_each(Form::kLetter, [&](const void* value) { return read_letter(slots_[next], value); });
  for_each(Form::kEnumerator, [](const void* value) { return load<int>(value); });
  for_each(Form::kNumber, [&](const void* value) { return read_number(slots_[next], value); });
}

Scalars BlasRoutine::read_scalars(const SavedCall& saved) const {
  Scalars scalars;
  for_each_scalar(saved, [&](size_t place, int64_t value) { scalars[place] = value; });
  return scalars;
}

bool BlasRoutine::read(const SavedCall& saved, const Scalars& scalars, Call& call) const {
  int64_t layout = contracts::kColumnMajor;
  size_t i = 0;
  for (; slots_[i].form < Form::kAddress; ++i) {
    const size_t argument = slots_[i].argument;
    if (slots_[i].form != Form::kEnumerator) {
      call.set(argument, scalars[i]);
    } else if (argument != contracts::kNoArgument) {
      call.set(argument, contracts::letter_from_cblas(call.argument(argument).name.letters[0],
                                                      static_cast<int>(scalars[i])));
    } else {
      layout = scalars[i];
    }
  }
  for (; slots_[i].form == Form::kAddress; ++i)
    call.set_address(slots_[i].argument, saved.pointer<const void>(slots_[i].place));
  call.set_row_major(layout == contracts::kRowMajor);
  return layout == contracts::kRowMajor || layout == contracts::kColumnMajor;
}

[[gnu::flatten]] void BlasRoutine::check(void* target, SavedCall& saved) const {
  tally.add(&Tally::calls, 1);
  Precedent* const precedent = Precedent::for_caller(saved.frame.return_address);
  if (precedent == nullptr || precedent->routine() != this)
    return inspect(target, saved, precedent);
  int64_t difference = 0;
  for_each_scalar(saved, [&](size_t place, int64_t value) {
    difference |= value ^ precedent->scalars()[place];
  });
  const auto unknown_extents = difference == 0 ? precedent->clear(saved) : std::nullopt;
  if (!unknown_extents) return inspect(target, saved, precedent);
  if (*unknown_extents > 0) tally.add(&Tally::unknown_extents, *unknown_extents);
  forward(target, saved, /*is_threaded=*/false);
}

[[gnu::noinline, gnu::flatten]] void BlasRoutine::inspect(void* target, SavedCall& saved,
                                                          Precedent* precedent) const {
  const Scalars scalars = read_scalars(saved);
  Call call(signature_);
  HeapInspector inspector;
  const bool has_legal_layout = read(saved, scalars, call);
  if (!has_legal_layout) report_illegal_layout(call, static_cast<int>(saved.word(0)));
  const bool passed = has_legal_layout && inspector.inspect(call);
  tally.add(&Tally::unknown_extents, inspector.unknown_extents);
  if (passed && has_tsan()) tell_tsan(call, saved.frame.return_address);

  const bool is_large = inspector.largest_extent() >= threading_threshold_;
  const bool needs_more =
      is_large || has_sizing_results_ || signature_.inspected() != 0 || has_tsan();
  if (passed && !needs_more && precedent != nullptr && precedent->is_due_for_replacement())
    keep_precedent(call, *precedent, scalars);

  forward(target, saved, is_large && is_dense(call));

  if (has_sizing_results_ && passed && has_succeeded(saved, call) &&
      inspector.inspect_results(call) && has_tsan()) {
    tell_tsan(call, saved.frame.return_address);
  }
}

void BlasRoutine::keep_precedent(const Call& call, Precedent& precedent,
                                 const Scalars& scalars) const {
  precedent.reset(*this, scalars);
  for (const Slot& slot : std::span(slots_).first(signature_.parameters().size())) {
    const int64_t extent = slot.form == Form::kAddress ? call.extent(slot.argument) : 0;
    if (extent == 0) continue;
    const uint64_t mask = contracts::bit(slot.argument);
    precedent.add_argument(slot.place,
                           extent * static_cast<int64_t>(signature_.element_bytes(slot.argument)),
                           (signature_.arrays() & mask) != 0, (call.written() & mask) != 0);
  }
}

void BlasRoutine::watch(void* target, SavedCall& saved) const {
  forward(target, saved, /*is_threaded=*/false);
}

void BlasRoutine::forward(void* target, SavedCall& saved, bool is_threaded) const {
  const BlasCall outer = set_blas_call({this, &saved});
  if (is_threaded && pool_size_ != nullptr && pool_size_() > 1)
    begin_using_pool(&saved.frame, /*can_hang_fork=*/true);
  tensan_forward(target, saved, stack_words_);
  if (is_using_pool) end_using_pool();
  set_blas_call(outer);
}

void BlasRoutine::describe(const SavedCall& saved, internal::Writer& out) const {
  Call call(signature_);
  read(saved, read_scalars(saved), call);
  std::array<char, 512> scalars;
  out.print("{} with {}", signature_.routine().name.view(), call.scalars(scalars));
  for (const size_t index : contracts::Each(signature_.arrays())) {
    out.print(" {}={}", call.argument(index).name.view(), call.address(index));
  }
}

bool BlasRoutine::has_succeeded(const SavedCall& saved, const Call& call) const {
  if (call.is_query()) return false;
  if (signature_.interface() != Interface::kFortran)
    return static_cast<int32_t>(saved.integer_result) == 0;
  return call.integer_at(call.index_of("info"), 0) == 0;
}

}  // namespace tensan::preload
