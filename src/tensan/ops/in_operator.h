#pragma once

#include "tensan/ops/record.h"

namespace tensan::internal {

// Calls `function`, and puts the operator's name before the message of any Error that it throws.
template <class Function>
auto in_operator(const OpRecord& record, const Function& function) {
  try {
    return function();
  } catch (const Error& error) {
    throw error.in_context(record.name);
  }
}

}  // namespace tensan::internal
