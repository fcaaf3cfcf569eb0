// tensan check: audits operators.

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "tensan/base/system/thread.h"
#include "tensan/base/text/text.h"
#include "tensan/check/audit.h"
#include "tensan/check/driver.h"
#include "tensan/diag/fail.h"
#include "tensan/diag/files/atomic_file.h"
#include "tensan/ops/dispatch.h"
#include "tensan/ops/registry.h"
#include "tensan/ops_cli/commands.h"
#include "tensan/tensor/npy.h"

namespace tensan::cli {
namespace {

using internal::Case;
using internal::fail;

std::vector<const OpRecord*> chosen_operators(const CheckArguments& arguments) {
  std::vector<const OpRecord*> records;
  for (const std::string& name : arguments.names) records.push_back(&find_op(name));
  if (!records.empty()) return records;
  if (arguments.own_operators) {
    records = registered_ops();
    if (records.empty()) fail("no operator is registered; use TENSAN_REGISTER_OP");
    return records;
  }
  for (const OpRecord& record : all_ops()) records.push_back(&record);
  return records;
}

// Saves the case's inputs, and a file `command` that runs the operator on them.
void save_case(const OpRecord& record, const Case& source, const std::filesystem::path& folder) {
  const std::optional<OpCall> call = internal::make_call(record, source, /*timeout_s=*/0);
  if (!call) return;
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) fail("cannot create {}: {}", internal::quote(folder.string()), error.message());

  std::string command = "tensan op " + record.name;
  for (size_t i = 0; i < call->inputs().size(); ++i) {
    if (!call->inputs()[i].defined()) continue;
    const InputSpec& spec = internal::input_spec(record, i);
    const std::string file = fmt::format("in{}.npy", i);
    save_npy(folder / file, call->inputs()[i]);
    command += spec.arity == Arity::kOptional ? fmt::format(" {}={}", spec.name, file) : " " + file;
  }
  for (const Param& param : call->params().all())
    command += " " + internal::shell_word(param.name + "=" + to_string(param.value));
  for (size_t i = 0; i < call->output_specs().size(); ++i)
    command += fmt::format(" -o out{}.npy", i);
  command += '\n';
  internal::AtomicFile file(folder / "command");
  file.write(std::as_bytes(std::span(command)));
  file.close();
  file.commit();
}

void save_cases(std::span<const OpRecord* const> records, const CheckArguments& arguments) {
  for (const OpRecord* record : records) {
    const std::filesystem::path folder =
        std::filesystem::path(*arguments.save_folder) / record->name;
    const internal::CaseList cases(*record, arguments.options);
    for (int64_t i = 0; i < cases.size(); ++i)
      save_case(*record, cases[i], folder / std::to_string(i));
  }
}

// Without --shrink the case runs in this process, so that a debugger can follow it.
bool replay(const OpRecord& record, const CheckArguments& arguments) {
  const Case source = internal::parse_case(*arguments.one_case);
  const CheckOptions& options = arguments.options;
  if (!record.dtypes.contains(source.dtype)) {
    fail("{}: expected a case in {}, got one in {}", record.name, to_string(record.dtypes),
         to_string(source.dtype));
  }
  if (arguments.save_folder) {
    save_case(record, source, *arguments.save_folder);
    return true;
  }
  internal::expect_some_to_apply(record, internal::asked_checks(options));
  if (arguments.shrink) return internal::check_and_shrink(record, source, options);
  if (const std::optional<OpCall> call = internal::make_call(record, source, options.timeout_s)) {
    fmt::print("{}\n", to_string(*call));
    std::fflush(stdout);
    internal::audit_case(record, source, internal::chosen_checks(options), options.timeout_s);
  }
  return true;  // A finding sets the exit status itself.
}

// Drops the operators to which no requested check applies. If the user named them, or no others
// would be left, they are kept, and their audit fails.
std::vector<const OpRecord*> without_inapplicable(const std::vector<const OpRecord*>& records,
                                                  const CheckArguments& arguments) {
  const internal::CheckSet asked = internal::asked_checks(arguments.options);
  std::vector<const OpRecord*> kept;
  std::vector<std::string_view> others;
  for (const OpRecord* record : records) {
    if ((asked & internal::applicable_checks(*record)).any()) {
      kept.push_back(record);
    } else {
      others.emplace_back(record->name);
    }
  }
  if (!arguments.names.empty() || kept.empty() || others.empty()) return records;
  fmt::print("not audited, since no check that was asked for applies: {}\n",
             internal::join(others));
  return kept;
}

bool audit(std::span<const OpRecord* const> records, const CheckArguments& arguments) {
  size_t width = 0;
  for (const OpRecord* record : records) width = std::max(width, record->name.size());
  std::vector<std::string_view> failed;
  const int jobs = arguments.jobs > 0 ? arguments.jobs : internal::available_cpus();
  internal::check_operators(
      records, arguments.options, jobs,
      [&](const OpRecord& record, bool passed, const internal::Reaches& reaches) {
        if (!passed) failed.emplace_back(record.name);
        fmt::print("{:{}}  {}\n", record.name, width,
                   passed ? fmt::format("passed {} cases",
                                        internal::CaseList(record, arguments.options).size())
                          : "FAILED");
        if (passed) {
          const internal::CheckSet chosen = internal::chosen_checks(arguments.options);
          fmt::print("{}", internal::summarize(record, chosen, reaches));
        }
        std::fflush(stdout);
      });
  fmt::print("{} of {} passed{}{}\n", records.size() - failed.size(),
             internal::counted(records.size(), "operator"),
             failed.empty() ? "" : "; failed: ", internal::join(failed));
  return failed.empty();
}

}  // namespace

int run_check(const CheckArguments& arguments) {
  const std::vector<const OpRecord*> records = chosen_operators(arguments);
  internal::validate(arguments.options);
  bool passed = true;
  if (arguments.list) {
    for (const OpRecord* record : records) fmt::print("{}\n", record->name);
  } else if (arguments.one_case) {
    if (records.size() != 1)
      fail("expected one operator's name with --case, got {}", arguments.names.size());
    passed = replay(*records[0], arguments);
  } else if (arguments.save_folder) {
    save_cases(records, arguments);
  } else {
    passed = audit(without_inapplicable(records, arguments), arguments);
  }
  return passed ? 0 : options().exitcode;
}

}  // namespace tensan::cli
