#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "tensan/diag/stack_trace.h"

namespace tensan {

// What tensan throws for bad input and misuse. what() is the message alone.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message);

  // Where the error was created. Empty if the stack could not be read.
  const StackTrace& trace() const noexcept { return trace_; }

  // The same error and trace, with the message "<context>: <message>".
  Error in_context(std::string_view context) const;

 private:
  Error(const std::string& message, const StackTrace& trace)
      : std::runtime_error(message), trace_(trace) {}

  StackTrace trace_;
};

}  // namespace tensan
