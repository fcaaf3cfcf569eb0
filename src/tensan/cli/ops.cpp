// tensan ops: lists the operators.

#include <fmt/core.h>

#include <algorithm>

#include "tensan/cli/commands.h"
#include "tensan/diag/text.h"
#include "tensan/ops/registry.h"

namespace tensan::cli {
namespace {

// "scores threshold=VALUE [topk=-1] -> rows, columns".
std::string usage(const OpRecord& record) {
  std::string text;
  for (const InputSpec& input : record.inputs) text += input.name + " ";
  for (const ParamSpec& param : record.params) {
    text += param.required ? param.name + "=VALUE "
                           : fmt::format("[{}={}] ", param.name, to_string(param.default_value));
  }
  const std::vector<std::string_view> outputs(record.outputs.begin(), record.outputs.end());
  return text + "-> " + internal::join(outputs);
}

}  // namespace

void list_ops() {
  size_t width = 0;
  for (const OpRecord& record : all_ops()) width = std::max(width, record.name.size());
  for (const OpRecord& record : all_ops()) {
    fmt::print("{:{}}  {}  # {}\n", record.name, width, usage(record), record.summary);
  }
}

}  // namespace tensan::cli
