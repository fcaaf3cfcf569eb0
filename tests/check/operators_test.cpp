// The audit of `tensan check`, for each built-in operator. The nightly runs more and larger cases.

#include <gtest/gtest.h>

#include "tensan/check/check.h"
#include "tensan/ops/registry.h"

namespace tensan::test {
namespace {

std::vector<std::string> operator_names() {
  std::vector<std::string> names;
  for (const OpRecord& record : all_ops()) names.push_back(record.name);
  return names;
}

using Audit = testing::TestWithParam<std::string>;
INSTANTIATE_TEST_SUITE_P(, Audit, testing::ValuesIn(operator_names()),
                         [](const auto& each) { return each.param; });

TEST_P(Audit, Passes) {
  EXPECT_TRUE(check_operator(find_op(GetParam()),
                             {.cases = 30, .size = 33000, .program = TENSAN_PROGRAM " check"}));
}

}  // namespace
}  // namespace tensan::test
