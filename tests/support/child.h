#pragma once

#include <gtest/gtest.h>

#include <functional>

#include "tests/support/alone.h"

namespace tensan::test {

// Forks and runs `body` in the child. Succeeds if it returns true, with no sanitizer report.
// A child that hangs is killed.
testing::AssertionResult succeeds_in_child(const std::function<bool()>& body);

// Forks, runs `body` in the child, and then exits with 0. It is far quicker than run_alone, but the
// child inherits whatever the test has set up. The captured output includes standard output.
Outcome run_in_child(const std::function<void()>& body);

}  // namespace tensan::test
