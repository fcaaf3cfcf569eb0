#pragma once

#include <span>
#include <string>

#include "tensan/report/groups.h"
#include "tensan/report/write/text.h"

namespace tensan::reporting {

struct TestCase {
  enum class Result : uint8_t { kPassed, kFailed, kSkipped };

  std::string class_name;
  std::string name;
  Result result;
  std::string message = {};
  std::string details = {};
  double seconds = 0;
};

// A case for each of `others`, and one for each group, which fails if that is an error.
void write_junit(const GroupList& groups, std::span<const TestCase> others, const Output& out);

}  // namespace tensan::reporting
