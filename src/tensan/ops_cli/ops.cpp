// tensan ops: lists the operators.

#include <fmt/format.h>

#include <algorithm>

#include "tensan/base/text/text.h"
#include "tensan/ops/builtin.h"
#include "tensan/ops/registry.h"
#include "tensan/ops_cli/commands.h"

namespace tensan::cli {
namespace {

std::string usage(const ParamSpec& param) {
  if (param.is_required) return fmt::format("{}=VALUE", param.name);
  std::string values = to_string(param.default_value);
  for (const std::string_view word : internal::split(param.words, ' ')) {
    if (!word.empty() && word != to_string(param.default_value)) values += fmt::format("|{}", word);
  }
  return fmt::format("[{}={}]", param.name, values);
}

// "scores threshold=VALUE [topk=-1] -> rows, columns".
std::string usage(const OpRecord& record) {
  std::string text;
  for (const InputSpec& input : record.inputs) {
    text += input.arity == Arity::kOptional
                ? fmt::format("[{}] ", input.name)
                : fmt::format("{}{} ", input.name, input.arity == Arity::kMany ? "..." : "");
  }
  for (const ParamSpec& param : record.params) text += usage(param) + " ";
  return text + "-> " + internal::join(record.outputs);
}

// "int, float".
std::string dtype_groups(DTypeSet dtypes) {
  if (dtypes.bits == kAnyDType.bits) return "all";
  constexpr std::array<std::pair<std::string_view, DTypeSet>, 3> kGroups = {
      {{"int", kIntegerDTypes}, {"float", kFloatDTypes}, {"complex", kComplexDTypes}}};
  std::vector<std::string_view> names;
  for (const DType dtype : kAllDTypes) {
    std::string_view name = to_string(dtype);
    for (const auto& [group, members] : kGroups) {
      if (members.contains(dtype) && (dtypes.bits & members.bits) == members.bits) name = group;
    }
    if (dtypes.contains(dtype) && (names.empty() || names.back() != name)) names.push_back(name);
  }
  return internal::join(names);
}

// In a table cell, even code must have its bars escaped.
std::string cell(std::string_view text, std::string_view special) {
  std::string result;
  for (const char letter : text)
    result.append(special.find(letter) != std::string_view::npos ? "\\" : "").push_back(letter);
  return result;
}

}  // namespace

void list_ops() {
  size_t width = 0;
  for (const OpRecord& record : all_ops()) width = std::max(width, record.name.size());
  for (const OpRecord& record : all_ops()) {
    fmt::print("{:{}}  {}  # {}\n", record.name, width, usage(record), record.summary);
  }
}

void print_op_table() {
  fmt::print(
      "# Operator table\n\n"
      "`tensan ops --markdown` writes this page from the records. Arguments are as `tensan op` "
      "takes them, with\n"
      "the default first. [Operators](operators.md) has the rules that they share.\n");
  for (const internal::OpFamily& family : internal::kOpFamilies) {
    fmt::print("\n## {0}\n\n`<tensan/ops/{1}/{1}.h>`\n\n", family.title, family.folder);
    fmt::print(
        "| Operator | Arguments | Gives | Dtypes | Gradient | In place "
        "|\n|---|---|---|---|---|---|\n");
    internal::OpList list;
    family.add_to(list);
    for (const OpRecord& record : list.records) {
      fmt::print("| `{}` | `{}` | {} | {} | {} | {} |\n", record.name, cell(usage(record), "|"),
                 cell(record.summary, "|*<>[]"), dtype_groups(record.dtypes),
                 record.gradient != nullptr ? "yes" : "", record.in_place ? "yes" : "");
    }
  }
}

}  // namespace tensan::cli
