#include "tensan/check/reach.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "tensan/base/text/text.h"
#include "tensan/ops/dispatch.h"

namespace tensan::internal {
namespace {

std::string names_of(CheckSet checks) {
  std::vector<std::string_view> names;
  for (size_t i = 0; i < kChecks.size(); ++i) {
    if (checks[i]) names.push_back(kChecks[i].name);
  }
  return join(names);
}

// "gradients (the record has no gradient)".
std::string with_what_is_lacking(const OpRecord& record, CheckSet inapplicable) {
  std::string text;
  for (size_t i = 0; i < kChecks.size(); ++i) {
    if (!inapplicable[i]) continue;
    text += fmt::format("{}{} ({})", text.empty() ? "" : ", ", kChecks[i].name,
                        kChecks[i].why_not(record));
  }
  return text;
}

void report_nothing_checked(const OpRecord& record, std::string message, std::string hint) {
  report({.kind = kNothingChecked,
          .message = std::move(message),
          .stacks = {stack_at("", trace_to(reinterpret_cast<void*>(record.sample)))},
          .hint = std::move(hint)});
}

}  // namespace

void Reach::add(const Subject& subject) {
  int64_t output = 0;
  for (const TensorSpec& spec : subject.output_specs)
    output = std::max(output, spec.present ? spec.shape.element_count() : 0);
  int64_t size = output;
  bool takes_data = false;
  bool has_data = false;
  for (size_t i = 0; i < subject.inputs.size(); ++i) {
    const Array& input = subject.inputs[i];
    if (!input.present) continue;
    size = std::max(size, input.count());
    const InputRole role = input_spec(subject.record, i).role;
    if (role != InputRole::kData && role != InputRole::kOther) continue;
    takes_data = true;
    has_data = has_data || input.count() > 0;
  }
  if (output == 0 || (takes_data && !has_data)) return;
  least_elements = cases++ == 0 ? size : std::min(least_elements, size);
  most_elements = std::max(most_elements, size);
}

CheckSet applicable_checks(const OpRecord& record) {
  CheckSet checks;
  for (size_t i = 0; i < kChecks.size(); ++i)
    checks[i] = kChecks[i].why_not == nullptr || kChecks[i].why_not(record).empty();
  return checks;
}

CheckSet unexercised_checks(const Reaches& reaches) {
  CheckSet checks;
  for (size_t i = 0; i < kChecks.size(); ++i) checks[i] = reaches[i].cases == 0;
  return checks;
}

void expect_some_to_apply(const OpRecord& record, CheckSet asked) {
  if ((asked & applicable_checks(record)).any()) return;
  report_nothing_checked(record,
                         fmt::format("no check that was asked for applies to {}: {}", record.name,
                                     with_what_is_lacking(record, asked)),
                         "choose other checks, or complete the record");
}

void expect_exercised(const OpRecord& record, CheckSet checks, const Reaches& reaches) {
  const CheckSet idle = checks & applicable_checks(record) & unexercised_checks(reaches);
  if (idle.none()) return;
  if (unexercised_checks(reaches).all()) {
    return report_nothing_checked(
        record,
        fmt::format("no check tested {}: in every case the inputs or the outputs were empty, or "
                    "the arguments were refused",
                    record.name),
        "have the generator make tensors with elements, as sampler.shape() does, or raise --cases");
  }
  std::string message = fmt::format("{} was not tested by every check that applies", record.name);
  for (size_t i = 0; i < kChecks.size(); ++i) {
    if (idle[i])
      message += fmt::format("\n  '{}' got no case {}", kChecks[i].name, kChecks[i].needs);
  }
  report_nothing_checked(record, message,
                         "have the generator make such cases, or raise --cases; --skip leaves a "
                         "check out");
}

std::string summarize(const OpRecord& record, CheckSet chosen, const Reaches& reaches) {
  const CheckSet applicable = applicable_checks(record);
  std::string text;
  CheckSet left = chosen & applicable & ~unexercised_checks(reaches);
  for (size_t first = 0; first < kChecks.size(); ++first) {
    if (!left[first]) continue;
    const auto [cases, least, most] = reaches[first];
    CheckSet alike;
    for (size_t i = first; i < kChecks.size(); ++i)
      alike[i] = left[i] && reaches[i].least_elements == least && reaches[i].most_elements == most;
    left &= ~alike;
    text += fmt::format("  {}{}: {}\n", least < most ? fmt::format("{} to ", least) : "",
                        counted(static_cast<size_t>(most), "element"), names_of(alike));
  }
  if (const CheckSet lacking = chosen & ~applicable; lacking.any())
    text += fmt::format("  did not apply: {}\n", with_what_is_lacking(record, lacking));
  if (!chosen.all()) text += fmt::format("  left out: {}\n", names_of(~chosen));
  return text;
}

}  // namespace tensan::internal
