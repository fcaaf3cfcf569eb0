// Calls a routine with a trial's arguments. It uses libffi, so that it is independent of the code
// that reads arguments in `tensan run`.

#include <ffi.h>

#include <bit>
#include <cstring>

#include "fuzz/contracts/trial.h"

namespace tensan::fuzz {
namespace {

using contracts::Argument;
using contracts::Call;
using contracts::Interface;
using contracts::Role;
using Kind = contracts::Parameter::Kind;

// An eigenvalue selector, for every precision.
int select_some(const void* /*eigenvalue*/) {
  static unsigned count = 0;
  return ++count % 3 == 0 ? 1 : 0;
}

struct Slot {
  template <class T>
  void hold(T given, ffi_type& its_type) {
    std::memcpy(value.data(), static_cast<const void*>(&given), sizeof given);
    type = &its_type;
  }

  alignas(16) std::array<char, 16> value = {};
  ffi_type* type = nullptr;
  const void* address = nullptr;
};

void hold_integer(Slot& slot, const contracts::Signature& signature, int64_t value) {
  slot.hold(value, signature.integer_bytes() == 4 ? ffi_type_sint32 : ffi_type_sint64);
}

void hold_scalar(Slot& slot, const Call& call, size_t index) {
  const Argument& argument = call.argument(index);
  const contracts::Precision precision = call.signature().routine().precision;
  const int64_t value = call.value(index);
  if (argument.role == Role::kNumber) {
    const bool has_two_parts =
        is_complex(precision) && argument.element == contracts::Element::kScalar;
    const double number = number_for(call, index);
    if (argument.element == contracts::Element::kHalf)
      return slot.hold(std::bit_cast<uint32_t>(static_cast<float>(number)) >> 16, ffi_type_uint16);
    if (!is_single(precision))
      return slot.hold(number, has_two_parts ? ffi_type_complex_double : ffi_type_double);
    slot.hold(static_cast<float>(number), has_two_parts ? ffi_type_complex_float : ffi_type_float);
  } else if (argument.role == Role::kCallback) {
    slot.hold(value != 0 ? &select_some : nullptr, ffi_type_pointer);
  } else if (argument.role != Role::kLetter) {
    hold_integer(slot, call.signature(), value);
  } else if (call.signature().interface() == Interface::kCblas) {
    slot.hold(contracts::cblas_from_letter(argument.name.letters[0], static_cast<char>(value)),
              ffi_type_sint32);
  } else {
    slot.hold(static_cast<char>(value), ffi_type_sint8);
  }
}

}  // namespace

int64_t Trial::run(void* function) {
  constexpr size_t kMost = 2 * contracts::kMostArguments;
  const contracts::Signature& signature = call_.signature();
  std::array<Slot, kMost> slots;
  std::array<ffi_type*, kMost> types;
  std::array<void*, kMost> values;
  unsigned count = 0;
  const auto pass = [&](bool by_value) {
    Slot& slot = slots[count];
    types[count] = by_value ? slot.type : &ffi_type_pointer;
    values[count++] =
        by_value ? static_cast<void*>(slot.value.data()) : static_cast<void*>(&slot.address);
  };
  const bool has_groups = signature.routine().batching == contracts::Batching::kGroups;
  for (const auto [index, by_value, kind] : signature.parameters()) {
    Slot& slot = slots[count];
    slot.address = slot.value.data();
    if (kind == Kind::kLayout) {
      slot.hold(call_.is_row_major() ? contracts::kRowMajor : contracts::kColumnMajor,
                ffi_type_sint32);
    } else if (kind != Kind::kArgument) {  // A batch of one.
      constexpr int64_t kAmpleStride = 1 << 20;
      hold_integer(slot, signature, kind == Kind::kStride ? kAmpleStride : 1);
    } else if (call_.argument(index).role < Role::kResult) {
      hold_scalar(slot, call_, index);
    } else if (has_groups) {
      slot.hold(call_.address(index), ffi_type_pointer);
    } else {
      slot.address = call_.address(index);
    }
    pass(by_value);
  }
  for (size_t i = 0; i < signature.hidden_parameters(); ++i) {
    slots[count].hold(size_t{1}, ffi_type_uint64);
    pass(true);
  }

  ffi_cif description;
  ffi_prep_cif(&description, FFI_DEFAULT_ABI, count, &ffi_type_sint32, types.data());
  ffi_sarg returned = 0;
  ffi_call(&description, reinterpret_cast<void (*)()>(function), &returned, values.data());

  const size_t info = call_.index_of("info");
  if (info == contracts::kNoArgument) return 0;
  return signature.interface() == Interface::kFortran ? call_.integer_at(info, 0) : returned;
}

}  // namespace tensan::fuzz
