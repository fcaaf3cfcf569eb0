#include "tensan/report/write/junit.h"

#include <fmt/format.h>

#include <algorithm>

#include "tensan/report/finding.h"

namespace tensan::reporting {
namespace {

using Result = TestCase::Result;

Result result_of(const Group& group) {
  if (group.status == Status::kUnchecked) return Result::kSkipped;
  return group.is_present_error() ? Result::kFailed : Result::kPassed;
}

TestCase case_for(const Group& group) {
  const Finding& finding = group.example;
  return {.class_name = finding.tool,
          .name = fmt::format("{} [{}]", title_of(finding), group.fingerprint),
          .result = result_of(group),
          .message = std::string(before(finding.message, "\n")),
          .details = group.is_present() ? describe(finding) : ""};
}

std::string to_xml(const TestCase& test) {
  std::string body;
  if (test.result == Result::kFailed) {
    body = fmt::format(R"(<failure message="{}">{}</failure>)", escape(test.message),
                       escape(test.details));
  } else if (test.result == Result::kSkipped) {
    body = fmt::format(R"(<skipped message="{}"/>)", escape(test.message));
  } else if (!test.details.empty()) {
    body = fmt::format("<system-out>{}</system-out>", escape(test.details));
  }
  return fmt::format("<testcase classname=\"{}\" name=\"{}\" time=\"{:.3f}\">{}</testcase>\n",
                     escape(test.class_name), escape(test.name), test.seconds, body);
}

}  // namespace

void write_junit(const GroupList& groups, std::span<const TestCase> others, const Output& out) {
  // Some CI systems take a file without cases for a failure.
  const TestCase none = {std::string(kTensan), "no findings", Result::kPassed};
  if (groups.empty() && others.empty()) others = {&none, 1};
  const auto count = [&](Result result) {
    return std::ranges::count(groups, result, result_of) +
           std::ranges::count(others, result, &TestCase::result);
  };
  out(fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
      "<testsuite name=\"tensan\" tests=\"{}\" failures=\"{}\" errors=\"0\" skipped=\"{}\">\n",
      groups.size() + others.size(), count(Result::kFailed), count(Result::kSkipped)));
  for (const TestCase& test : others) out(to_xml(test));
  for (const Group& group : groups) out(to_xml(case_for(group)));
  out("</testsuite>\n</testsuites>\n");
}

}  // namespace tensan::reporting
