#include "tensan/report/write/junit.h"

#include <fmt/format.h>

#include <algorithm>

#include "tensan/report/finding.h"
#include "tensan/report/signature.h"

namespace tensan::reporting {
namespace {

using Result = TestCase::Result;

Result result_of(const Group& group) {
  if (group.status == Status::kUnchecked) return Result::kSkipped;
  return group.is_present_error() ? Result::kFailed : Result::kPassed;
}

// CI systems keep a test's history by its name. So the name has no line, offset or folder, which
// change from one build to the next, and the fingerprint makes it unique.
std::string case_name(const Group& group) {
  const Finding& finding = group.example;
  std::string name = finding.kind.name;
  if (!finding.subject.empty()) {
    name += " " + finding.subject;
  } else if (const Frame* culprit = culprit_of(finding)) {
    const std::string_view file =
        file_name(culprit->file.empty() ? culprit->module : culprit->file);
    if (!file.empty()) name += fmt::format(" {}", file);
    if (!culprit->function.empty()) name += fmt::format(" in {}", base_name(culprit->function));
  }
  return fmt::format("{} [{}]", name, group.fingerprint);
}

TestCase case_for(const Group& group) {
  const Finding& finding = group.example;
  const std::string title = title_of(finding);
  return {.class_name = finding.tool,
          .name = case_name(group),
          .result = result_of(group),
          .message = std::string(before(finding.message, "\n")),
          .details = group.is_present() ? title + "\n" + describe(finding) : ""};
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
