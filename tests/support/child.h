#pragma once

#include <gtest/gtest.h>

#include <functional>

namespace tensan::test {

// Forks and runs `body` in the child. Succeeds if it returns true, with no sanitizer report.
// A child that hangs is killed.
testing::AssertionResult succeeds_in_child(const std::function<bool()>& body);

}  // namespace tensan::test
