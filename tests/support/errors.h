#pragma once

#include <gtest/gtest.h>

#include <string>
#include <string_view>

#include "tensan/diag/error.h"

namespace tensan::test {

inline testing::AssertionResult contains(std::string_view text, std::string_view part) {
  if (text.find(part) != std::string_view::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "'" << part << "' is not in: " << text;
}

// The message of the Exception that `function` throws.
template <class Exception = Error, class Function>
std::string message_of(const Function& function) {
  try {
    function();
  } catch (const Exception& error) {
    return error.what();
  }
  return "(nothing was thrown)";
}

}  // namespace tensan::test

// Expects `statement` to throw an Error whose message contains `part`.
#define EXPECT_ERROR(statement, part) \
  EXPECT_TRUE(::tensan::test::contains(::tensan::test::message_of([&] { statement; }), part))
