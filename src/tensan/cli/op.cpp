// tensan op: runs one operator on .npy files.

#include <string_view>

#include "tensan/cli/commands.h"
#include "tensan/diag/fail.h"
#include "tensan/diag/text.h"
#include "tensan/ops/call.h"
#include "tensan/ops/in_operator.h"
#include "tensan/ops/registry.h"
#include "tensan/tensor/npy.h"

namespace tensan::cli {
namespace {

// A file may have '=' in its name, as in runs/lr=0.1 or lr=0.1.npy.
bool is_parameter(std::string_view operand) {
  return operand.find('=') < operand.find('/') && !operand.ends_with(".npy");
}

void check_output_count(const OpCall& call, size_t given) {
  const OpRecord& record = call.record();
  const size_t count = call.output_specs().size();
  if (given == count) return;
  const std::vector<std::string_view> names(record.outputs.begin(), record.outputs.end());
  internal::fail("{}: expected one -o for each of {} ({}), got {}", record.name,
                 internal::counted(count, "output"),
                 count == names.size() ? internal::join(names) : "with these parameters", given);
}

}  // namespace

void run_op(const OpArguments& arguments) {
  const OpRecord& record = find_op(arguments.name);
  for (const std::string& output : arguments.outputs) {
    if (output.starts_with('-')) {
      internal::fail("expected a file after -o, got {}; standard output is /dev/stdout",
                     internal::quote(output));
    }
  }
  Params params;
  for (const std::string& operand : arguments.operands) {
    if (!is_parameter(operand)) continue;
    internal::in_operator(record, [&] { params.parse(operand, record.params); });
  }
  std::vector<Tensor> inputs;
  for (const std::string& operand : arguments.operands) {
    if (!is_parameter(operand)) inputs.push_back(load_npy(operand));
  }

  const OpCall call(record, std::move(inputs), params);
  check_output_count(call, arguments.outputs.size());
  save_npy(arguments.outputs, call.run());
}

}  // namespace tensan::cli
