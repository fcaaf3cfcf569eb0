// An entry point of one library: reads its calls, checks them and forwards them.
#pragma once

#include <array>

#include "tensan/contracts/call.h"
#include "tensan/diag/writer.h"
#include "tensan/preload/blas/libraries.h"
#include "tensan/preload/blas/precedents.h"
#include "tensan/preload/calls/stubs.h"

namespace tensan::preload {

class BlasRoutine {
 public:
  // Null if the function only has a routine's name, or is passed its arguments in another way.
  static const BlasRoutine* make(const BlasStub& stub, const Module& library);

  BlasRoutine(const BlasStub& stub, const Module& library);

  const contracts::Signature& signature() const { return signature_; }

  void check(void* target, SavedCall& saved) const;

  // Forwards a call unchecked, but so that a crash or a fork can tell that it is under way.
  void watch(void* target, SavedCall& saved) const;

  // "dgemm with m=4 ...". Async-signal-safe.
  void describe(const SavedCall& saved, internal::Writer& out) const;

 private:
  enum class Form : uint8_t { kInt32, kInt64, kLetter, kEnumerator, kNumber, kAddress, kUnused };
  struct Slot {
    uint8_t argument;
    uint8_t place;  // In a SavedCall.
    Form form = Form::kUnused;
    bool by_value;
    bool has_two_parts;
  };

  Form form_of(const contracts::Parameter& parameter) const;
  int64_t read_letter(const Slot& slot, const void* value) const;
  int64_t read_number(const Slot& slot, const void* value) const;

  // In the order of the slots, with CBLAS's enumerators as they were passed.
  template <class Visit>
  void for_each_scalar(const SavedCall& saved, const Visit& visit) const;
  Scalars read_scalars(const SavedCall& saved) const;

  // Returns whether the layout, if there is one, is legal.
  bool read(const SavedCall& saved, const Scalars& scalars, contracts::Call& call) const;

  void inspect(void* target, SavedCall& saved, Precedent* precedent) const;
  void keep_precedent(const contracts::Call& call, Precedent& precedent,
                      const Scalars& scalars) const;

  void forward(void* target, SavedCall& saved, bool is_threaded) const;
  bool has_succeeded(const SavedCall& saved, const contracts::Call& call) const;

  const contracts::Signature signature_;
  const ThreadCount pool_size_;
  const int64_t threading_threshold_;
  const bool is_openblas_;
  bool has_sizing_results_ = false;
  uint8_t stack_words_ = 0;
  std::array<Slot, contracts::kMostArguments + 2> slots_ = {};
};

}  // namespace tensan::preload
