#include "tensan/check/compare.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <list>

#include "tensan/ops/operands.h"

namespace tensan::internal {
namespace {

std::string format_element(const InputView& view, size_t index) {
  return visit(view.dtype, [&]<class T> {
    const T value = view.elements<T>()[index];
    if constexpr (kComplexDTypes.contains(kDTypeOf<T>)) {
      return fmt::format("{}{:+}j", value.real(), value.imag());
    } else {
      return fmt::format("{}", +value);
    }
  });
}

std::optional<std::string> run_reference(const OpRecord& record, const VerifyArgs& args) {
  std::list<PoolBlock> blocks;
  std::vector<OutputView> expected;
  for (const TensorSpec& spec : args.outputs) {
    expected.push_back({spec, blocks.emplace_back(spec.size_bytes()).data()});
  }
  record.reference({.inputs = args.inputs, .outputs = expected, .params = args.params});

  for (size_t i = 0; i < expected.size(); ++i) {
    const InputView& actual = args.outputs[i];
    const InputView wanted = {TensorSpec(expected[i]), expected[i].data};
    if (std::memcmp(actual.data, wanted.data, actual.size_bytes()) == 0) continue;
    const auto bytes = actual.bytes();
    const auto offset = std::ranges::mismatch(bytes, wanted.bytes()).in1 - bytes.begin();
    const size_t index = static_cast<size_t>(offset) / element_bytes(actual.dtype);
    return fmt::format("{} has {} at flat index {}, but the reference has {}", record.outputs[i],
                       format_element(actual, index), index, format_element(wanted, index));
  }
  return std::nullopt;
}

}  // namespace

OpCall sample_call(const OpRecord& record, Sampler& sampler) {
  Sample sample = record.sample(sampler, sampler.dtype(record.dtypes));
  return {record, std::move(sample.inputs), sample.params};
}

std::optional<Finding> compare_with_reference(const OpCall& call) {
  const std::vector<Tensor> outputs = call.run();
  for (const Tensor& output : outputs) output.wait();

  Operands operands;
  const std::vector<InputView> input_views = operands.read(call.inputs());
  const std::vector<InputView> output_views = operands.read(outputs);
  const VerifyArgs args = {.inputs = input_views, .outputs = output_views, .params = call.params()};
  const OpRecord& record = call.record();
  const auto problem = record.verify != nullptr ? record.verify(args) : run_reference(record, args);
  if (!problem) return std::nullopt;
  return Finding{.kind = kWrongResult,
                 .message = fmt::format("{}\n  in {}", *problem, to_string(call))};
}

}  // namespace tensan::internal
