// Operators that are right until something goes wrong.

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <new>
#include <vector>

#include "sanitizers/specimens/operators/doubling.h"

namespace {

using tensan::KernelArgs;
using tensan::OpRecord;
using tensan::Sample;
using tensan::Sampler;
using tensan::TensorSpec;

void add_pairs(const KernelArgs& args) {
  const float* y = args.inputs[1].elements<float>().data();
  for (size_t i = 0; i < input_of(args).size(); ++i) output_of(args)[i] = input_of(args)[i] + y[i];
}

// It never looks at the second input's shape.
template <bool kFaulty>
OpRecord adding() {
  OpRecord record = doubling(add_pairs);
  record.inputs = {{"x"}, {"y"}};
  record.reference = add_pairs;
  if (kFaulty)
    record.infer = [](std::span<const TensorSpec> inputs, const tensan::Params&) {
      return std::vector{inputs[0]};
    };
  record.sample = [](Sampler& sampler, tensan::DType dtype) -> Sample {
    const tensan::Shape shape = sampler.shape();
    return {{sampler.tensor(dtype, shape), sampler.tensor(dtype, shape)}};
  };
  return record;
}
SPECIMEN_OP(unchecked_shape, adding<kFaulty>());

template <bool kFaulty>
OpRecord with_a_rate() {
  OpRecord record = doubling();
  record.params = {{"rate", 0.5}};
  record.infer = [](std::span<const TensorSpec> inputs, const tensan::Params& params) {
    if (params.real("rate") > 1 || (!kFaulty && params.real("rate") < 0))
      throw tensan::Error("expected a rate from 0 to 1");
    return std::vector{inputs[0]};
  };
  record.sample_invalid = [](Sampler& sampler, tensan::DType dtype) -> Sample {
    return {{sampler.tensor(dtype, {2})}, {{"rate", sampler.coin() ? -1 : 2}}};
  };
  return record;
}
SPECIMEN_OP(accepted_argument, with_a_rate<kFaulty>());

// If the second allocation throws, the first one leaks.
template <bool kFaulty>
void with_two_buffers(const KernelArgs& args) {
  auto first = std::make_unique<std::vector<float>>(input_of(args).begin(), input_of(args).end());
  std::vector<float>* unowned = kFaulty ? first.release() : first.get();
  const std::vector<float> second = *unowned;
  std::ranges::transform(*unowned, second, output_of(args).begin(), std::plus());
  if (kFaulty) delete unowned;
}
SPECIMEN_OP(leak_on_failure, doubling(with_two_buffers<kFaulty>));

template <bool kFaulty>
void giving_up(const KernelArgs& args) {
  std::ranges::fill(output_of(args), 0);
  void* volatile scratch = std::malloc(1024);
  if (scratch == nullptr) return kFaulty ? void() : throw std::bad_alloc();
  std::free(scratch);
  double_each(args);
}
SPECIMEN_OP(silent_failure, doubling(giving_up<kFaulty>));

}  // namespace
