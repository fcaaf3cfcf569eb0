// An entry point of one library: reads its calls, checks them and forwards them.
#pragma once

#include <array>

#include "tensan/contracts/call.h"
#include "tensan/preload/blas/libraries.h"
#include "tensan/preload/calls/stubs.h"

namespace tensan::preload {

class BlasRoutine {
 public:
  // Null if the library passes the arguments in a way that the contract does not describe.
  static const BlasRoutine* make(const BlasStub& stub, const Module& library);

  BlasRoutine(const BlasStub& stub, const Module& library);

  const contracts::Signature& signature() const { return signature_; }

  void check(void* target, SavedCall& saved) const;

  // Forwards a call unchecked, but so that a crash or a fork can tell that it is under way. That is
  // needed for the outermost one only, which is a library's own when its caller has no contract.
  bool needs_watching() const;
  void watch(void* target, SavedCall& saved) const;

 private:
  enum class Form : uint8_t { kAddress, kInt32, kInt64, kLetter, kEnumerator, kNumber, kLayout };
  struct Slot {
    uint8_t argument;
    uint8_t place;  // In a SavedCall.
    Form form;
    bool by_value;
  };

  Form form_of(const contracts::Parameter& parameter) const;
  int64_t read_letter(const Slot& slot, const void* value) const;
  int64_t read_number(const Slot& slot, const void* value) const;

  // Returns whether the layout, if there is one, is legal.
  bool read(const SavedCall& saved, contracts::Call& call) const;
  void forward(void* target, SavedCall& saved, const contracts::Call& call,
               int64_t largest_extent) const;
  bool has_succeeded(const SavedCall& saved, const contracts::Call& call) const;

  const contracts::Signature signature_;
  const ThreadCount pool_size_;
  const bool is_openblas_;
  bool has_sizing_results_ = false;
  uint8_t stack_words_ = 0;
  std::array<Slot, contracts::kMostArguments + 1> slots_ = {};
};

}  // namespace tensan::preload
