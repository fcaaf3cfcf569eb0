#pragma once

#include <array>
#include <stdexcept>
#include <string>
#include <string_view>

#include "tensan/diag/stack_trace.h"

namespace tensan {

// What tensan throws for bad input and misuse. Making one cannot fail.
class Error : public std::runtime_error {
 public:
  [[gnu::noinline]] explicit Error(std::string_view message) noexcept;

  // The message alone; its first 255 bytes if there was no memory for more.
  const char* what() const noexcept override;

  // Where the error was created. Empty if the stack could not be read.
  const StackTrace& trace() const noexcept { return trace_; }

  // The task in which it was created (the first 127 bytes of its name), and where that task was
  // pushed. Both are empty outside tasks.
  std::string_view task_name() const noexcept { return task_name_.data(); }
  const StackTrace& pushed_at() const noexcept { return pushed_at_; }

  // All of the above, for a person to read.
  std::string to_string() const;

  // The same error, with the message "<context>: <message>".
  Error in_context(std::string_view context) const noexcept;

 private:
  void set_message(std::string_view prefix, std::string_view message) noexcept;

  std::array<char, 256> short_message_ = {};
  std::array<char, 128> task_name_ = {};
  StackTrace trace_;
  StackTrace pushed_at_;
};

}  // namespace tensan
