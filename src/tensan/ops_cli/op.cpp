// tensan op: runs one operator on .npy files.

#include <algorithm>
#include <string_view>

#include "tensan/base/text/text.h"
#include "tensan/diag/fail.h"
#include "tensan/ops/call.h"
#include "tensan/ops/dispatch.h"
#include "tensan/ops/registry.h"
#include "tensan/ops_cli/commands.h"
#include "tensan/tensor/npy.h"

namespace tensan::cli {
namespace {

// Whether the operand is KEY=VALUE. A path may contain '=' too, as in runs/lr=0.1 or lr=0.1.npy.
bool is_parameter(std::string_view operand) {
  return operand.find('=') < operand.find('/') && !operand.ends_with(".npy");
}

// The index of the input that an operand such as weight=w.npy names. If a parameter has the same
// name, the form of the value decides.
std::optional<size_t> named_input(const OpRecord& record, std::string_view operand) {
  const std::string_view name = operand.substr(0, operand.find('='));
  const auto input = std::ranges::find(record.inputs, name, &InputSpec::name);
  if (name == operand || input == record.inputs.end() || input->arity == Arity::kMany) return {};
  const bool may_be_parameter = std::ranges::count(record.params, name, &ParamSpec::name) > 0;
  if (may_be_parameter && is_parameter(operand)) return {};
  return input - record.inputs.begin();
}

std::vector<Tensor> load_inputs(const OpRecord& record, const std::vector<std::string>& operands) {
  std::vector<Tensor> inputs;
  for (const std::string& operand : operands) {
    if (!is_parameter(operand) && !named_input(record, operand))
      inputs.push_back(load_npy(operand));
  }
  for (const std::string& operand : operands) {
    const std::optional<size_t> index = named_input(record, operand);
    if (!index) continue;
    if (inputs.size() <= *index) inputs.resize(*index + 1);
    if (inputs[*index].defined())
      internal::fail("{}: {} is given twice", record.name, record.inputs[*index].name);
    inputs[*index] = load_npy(operand.substr(operand.find('=') + 1));
  }
  return inputs;
}

void check_output_count(const OpCall& call, size_t given) {
  const OpRecord& record = call.record();
  const size_t count = call.output_specs().size();
  if (given == count) return;
  const std::vector<std::string_view>& names = record.outputs;
  internal::fail("{}: expected one -o for each of {} ({}), got {}", record.name,
                 internal::counted(count, "output"),
                 count == names.size() ? internal::join(names) : "with these arguments", given);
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
    if (!is_parameter(operand) || named_input(record, operand)) continue;
    internal::in_operator(record, [&] { params.parse(operand, record.params); });
  }
  const OpCall call(record, load_inputs(record, arguments.operands), params);
  check_output_count(call, arguments.outputs.size());
  save_npy(arguments.outputs, call.run());
}

}  // namespace tensan::cli
