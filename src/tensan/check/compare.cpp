#include "tensan/check/compare.h"

#include "tensan/check/checks.h"

namespace tensan::internal {

OpCall sample_call(const OpRecord& record, Sampler& sampler) {
  Sample sample = record.sample(sampler, sampler.dtype(record.dtypes));
  return {record, std::move(sample.inputs), sample.params};
}

std::optional<Finding> compare_with_reference(const OpCall& call) {
  const std::vector<Tensor> outputs = call.run();
  return judge_values(Subject(call), Arrays(outputs.begin(), outputs.end()));
}

}  // namespace tensan::internal
