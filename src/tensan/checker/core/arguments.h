// Finds a routine's arguments in a saved call, by the processor's calling convention.
#pragma once

#include <array>
#include <cstring>
#include <span>

#include "tensan/checker/core/saved_call.h"
#include "tensan/contracts/call.h"

namespace tensan::checker {

// A call's scalars, in an order that is fixed for its routine.
using Scalars = std::array<int64_t, contracts::kMostArguments + 1>;

template <class T>
T load(const void* address, size_t index = 0) {
  T value;
  std::memcpy(static_cast<void*>(&value),
              static_cast<const char*>(address) + (index * sizeof value), sizeof value);
  return value;
}

class ArgumentReader {
 public:
  // `can_conjugate` is true for OpenBLAS, which can conjugate a matrix without transposing it.
  // `signature` must outlive the reader.
  ArgumentReader(const contracts::Signature& signature, bool can_conjugate);

  size_t stack_words() const { return stack_words_; }

  // The word of a SavedCall that holds a contract's argument, or the signature's nth parameter.
  uint8_t place_of_argument(size_t argument) const { return argument_places_[argument]; }
  uint8_t place_of_parameter(size_t number) const { return parameter_places_[number]; }

  // In a batch of groups, the size of each entry of an argument's list.
  size_t entry_bytes(size_t argument) const;

  // Calls `visit(position, value)` in the order of Scalars, with CBLAS's enumerators as they were
  // passed. Only a batch has any `group` but 0.
  template <class Visit>
  void for_each_scalar(const SavedCall& saved, size_t group, const Visit& visit) const;
  Scalars read_scalars(const SavedCall& saved, size_t group = 0) const;

  // Fills in `call`. Returns false if it has a layout argument that is illegal.
  bool read(const SavedCall& saved, const Scalars& scalars, contracts::Call& call) const;

 private:
  enum class Form : uint8_t { kInt32, kInt64, kLetter, kEnumerator, kNumber, kAddress, kUnused };
  struct Slot {
    uint8_t argument;
    uint8_t place;
    Form form = Form::kUnused;
    bool by_value;
    bool has_two_parts;
    bool has_two_registers;
  };

  Form form_of(size_t argument) const;
  int64_t read_letter(const Slot& slot, const void* value) const;
  int without_conjugation(size_t argument, int letter) const;
  int64_t read_number(const Slot& slot, const void* value) const;

  const contracts::Signature& signature_;
  const bool can_conjugate_;
  uint8_t stack_words_ = 0;
  std::array<Slot, contracts::kMostArguments + 2> slots_ = {};
  std::array<uint8_t, contracts::kMostArguments> argument_places_ = {};
  std::array<uint8_t, contracts::kMostArguments + 1> parameter_places_ = {};
};

// Slots are grouped by form, as one branch that served them all would be hard to predict.
template <class Visit>
void ArgumentReader::for_each_scalar(const SavedCall& saved, size_t group,
                                     const Visit& visit) const {
  size_t next = 0;
  const auto for_each = [&](Form form, const auto& decode) {
    for (; slots_[next].form == form; ++next) {
      const Slot& slot = slots_[next];
      const char* value = slot.by_value ? reinterpret_cast<const char*>(&saved.word(slot.place))
                                        : saved.pointer<const char>(slot.place);
      if (group > 0 && !slot.by_value) value += group * entry_bytes(slot.argument);
      // Null is legal for a scalar that the job does not read.
      visit(next, value != nullptr ? int64_t{decode(value)} : 0);
    }
  };
  for_each(Form::kInt32, [](const void* value) { return load<int32_t>(value); });
  for_each(Form::kInt64, [](const void* value) { return load<int64_t>(value); });
  for_each(Form::kLetter, [&](const void* value) { return read_letter(slots_[next], value); });
  for_each(Form::kEnumerator, [](const void* value) { return load<int>(value); });
  for_each(Form::kNumber, [&](const void* value) { return read_number(slots_[next], value); });
}

}  // namespace tensan::checker
