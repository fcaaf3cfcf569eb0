#include "tensan/checker/core/arguments.h"

#include <algorithm>
#include <bit>
#include <limits>

namespace tensan::checker {

using contracts::Element;
using contracts::Interface;
using contracts::Parameter;
using contracts::Role;

ArgumentReader::ArgumentReader(const contracts::Signature& signature, bool can_conjugate)
    : signature_(signature), can_conjugate_(can_conjugate) {
  size_t integers = 0;
  size_t floats = 0;
  const auto next_integer = [&] {
    return integers < SavedCall::kIntegerRegisters ? integers++
                                                   : SavedCall::kFirstOnStack + stack_words_++;
  };
  size_t slots = 0;
  for (size_t number = 0; const auto [argument, by_value, kind] : signature.parameters()) {
    Form form = kind == Parameter::Kind::kLayout ? Form::kEnumerator : Form::kUnused;
    if (kind == Parameter::Kind::kArgument) form = form_of(argument);
    const Element element = form == Form::kNumber ? signature.contract().arguments[argument].element
                                                  : Element::kInteger;
    size_t place = SavedCall::kIntegerRegisters + floats;
    const bool has_two_parts =
        element == Element::kScalar && is_complex(signature.routine().precision);
    const bool has_two_registers =
        by_value && has_two_parts &&
        !(internal::arch::kPacksComplexFloat && is_single(signature.routine().precision));
    if (by_value && element <= Element::kReal) {
      // No routine has more of these than there are registers.
      floats += has_two_registers ? 2 : 1;
    } else {
      place = next_integer();
    }
    parameter_places_[number++] = static_cast<uint8_t>(place);
    if (kind == Parameter::Kind::kArgument)
      argument_places_[argument] = static_cast<uint8_t>(place);
    if (form == Form::kUnused) continue;
    slots_[slots++] = {argument,         static_cast<uint8_t>(place), form, by_value, has_two_parts,
                       has_two_registers};
  }
  std::ranges::sort(slots_, {}, &Slot::form);
  for (size_t i = 0; i < signature.hidden_parameters(); ++i) next_integer();
}

ArgumentReader::Form ArgumentReader::form_of(size_t argument) const {
  const Role role = signature_.contract().arguments[argument].role;
  if (role >= Role::kResult) return Form::kAddress;
  if (role == Role::kNumber) return Form::kNumber;
  if (role == Role::kLetter)
    return signature_.interface() == Interface::kCblas ? Form::kEnumerator : Form::kLetter;
  return role == Role::kCallback || signature_.integer_bytes() == sizeof(int64_t) ? Form::kInt64
                                                                                  : Form::kInt32;
}

size_t ArgumentReader::entry_bytes(size_t argument) const {
  const Form form = form_of(argument);
  if (form == Form::kLetter) return sizeof(char);
  if (form == Form::kEnumerator) return sizeof(int);
  return form == Form::kAddress ? sizeof(void*) : signature_.element_bytes(argument);
}

int64_t ArgumentReader::read_letter(const Slot& slot, const void* value) const {
  const int given = load<unsigned char>(value);
  return without_conjugation(slot.argument,
                             given >= 'a' && given <= 'z' ? given - 'a' + 'A' : given);
}

// Maps OpenBLAS's 'R' (conjugate without transposing) to 'N', which needs the same extents.
int ArgumentReader::without_conjugation(size_t argument, int letter) const {
  if (letter == 'R' && can_conjugate_ &&
      signature_.contract().library == contracts::Library::kBlas &&
      signature_.contract().arguments[argument].name.view().starts_with("trans")) {
    return 'N';
  }
  return letter;
}

// Returns 0 if the number is zero, 1 if it is one, and otherwise 2. It compares bits, since
// comparing a signalling NaN would raise a floating-point flag in the program.
int64_t ArgumentReader::read_number(const Slot& slot, const void* value) const {
  const auto classify = [&]<class Bits>(Bits one) {
    const auto is_zero = [&](size_t index) {
      constexpr Bits kAllButSign = std::numeric_limits<Bits>::max() / 2;
      return (load<Bits>(value, index) & kAllButSign) == 0;
    };
    constexpr size_t kRegisterBytes = 8;
    const size_t imaginary_index = slot.has_two_registers ? kRegisterBytes / sizeof(Bits) : 1;
    if (slot.has_two_parts && !is_zero(imaginary_index)) return 2;
    return is_zero(0) ? 0 : (load<Bits>(value) == one ? 1 : 2);
  };
  constexpr auto kFloatOne = std::bit_cast<uint32_t>(1.0F);
  if (signature_.element_bytes(slot.argument) == sizeof(uint16_t))
    return classify(static_cast<uint16_t>(kFloatOne >> 16));  // bfloat16.
  return is_single(signature_.routine().precision) ? classify(kFloatOne)
                                                   : classify(std::bit_cast<uint64_t>(1.0));
}

Scalars ArgumentReader::read_scalars(const SavedCall& saved, size_t group) const {
  Scalars scalars;
  for_each_scalar(saved, group, [&](size_t position, int64_t value) { scalars[position] = value; });
  return scalars;
}

bool ArgumentReader::read(const SavedCall& saved, const Scalars& scalars,
                          contracts::Call& call) const {
  int64_t layout = contracts::kColumnMajor;
  size_t i = 0;
  for (; slots_[i].form < Form::kAddress; ++i) {
    const size_t argument = slots_[i].argument;
    if (slots_[i].form != Form::kEnumerator) {
      call.set(argument, scalars[i]);
    } else if (argument != contracts::kNoArgument) {
      const char letter = contracts::letter_from_cblas(call.argument(argument).name.letters[0],
                                                       static_cast<int>(scalars[i]));
      call.set(argument, without_conjugation(argument, letter));
    } else {
      layout = scalars[i];
    }
  }
  for (; slots_[i].form == Form::kAddress; ++i)
    call.set_address(slots_[i].argument, saved.pointer<const void>(slots_[i].place));
  call.set_row_major(layout == contracts::kRowMajor);
  return layout == contracts::kRowMajor || layout == contracts::kColumnMajor;
}

}  // namespace tensan::checker
