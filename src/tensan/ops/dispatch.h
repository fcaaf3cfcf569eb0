// What running a kernel and running a gradient have in common.
#pragma once

#include <span>
#include <string>

#include "tensan/ops/record.h"

namespace tensan::internal {

// The spec of input `index`. The record's last spec also covers all later inputs.
const InputSpec& input_spec(const OpRecord& record, size_t index);

// For messages: "weight", "arrays[2]".
std::string input_name(const OpRecord& record, size_t index);
std::string output_name(const OpRecord& record, size_t index, size_t count);

// Whether a tensor like this can carry a gradient.
inline bool is_real_valued(const TensorSpec& spec) {
  return spec.present && kFloatDTypes.contains(spec.dtype);
}

// Whether it is one of the record's saved_outputs.
bool is_saved_output(const OpRecord& record, size_t index);

inline constexpr size_t kMostPromisedBytes = 4096;  // Of alignment, and of padding.

// Throws Error if the record lacks something that dispatch or the audit needs.
void validate(const OpRecord& record);

// Calls `kernel`, the record's own or its reference, unless the record says to skip it.
void run_kernel(const OpRecord& record, void (*kernel)(const KernelArgs&), const KernelArgs& args);

// Inside a catch block: throws the exception again, as an Error that starts with the operator's
// name if it is a std::exception.
[[noreturn]] void rethrow_in_operator(const OpRecord& record);

template <class Function>
auto in_operator(const OpRecord& record, const Function& function) {
  try {
    return function();
  } catch (const std::exception&) {
    rethrow_in_operator(record);
  }
}

}  // namespace tensan::internal
