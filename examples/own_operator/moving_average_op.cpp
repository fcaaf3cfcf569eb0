#include <tensan/operator.h>

#include <numeric>

#include "moving_average.h"

using namespace tensan;

static std::vector<TensorSpec> infer(std::span<const TensorSpec> inputs, const Params& params) {
  if (inputs[0].shape.rank() != 1) throw Error("expected a vector, got " + to_string(inputs[0]));
  if (params.integer("window") < 1) throw Error("expected a window of at least 1");
  return {inputs[0]};
}

static void kernel(const KernelArgs& args) {
  const int64_t count = args.inputs[0].shape[0];
  WorkspaceLayout layout;
  const auto sums = layout.add<double>("sums", moving_average_scratch(count));
  const Workspace workspace(layout);
  moving_average(args.inputs[0].elements<float>().data(), count, args.params.integer("window"),
                 workspace[sums].data(), args.outputs[0].elements<float>().data());
}

static void reference(const KernelArgs& args) {
  const auto x = args.inputs[0].elements<float>();
  const auto window = static_cast<size_t>(args.params.integer("window"));
  for (size_t i = 0; i < x.size(); ++i) {
    const auto terms = x.first(i + 1).last(std::min(window, i + 1));
    args.outputs[0].elements<float>()[i] =
        std::reduce(terms.begin(), terms.end()) / static_cast<float>(terms.size());
  }
}

static Sample sample(Sampler& sampler, DType dtype) {
  return {{sampler.tensor(dtype, sampler.shape(1, 1))}, {{"window", sampler.between(1, 8)}}};
}

// clang-format off
static OpRecord record() {
  return {.name = "moving_average", .inputs = {{"x"}}, .params = {{"window", 3}},
          .dtypes = {DType::kFloat32}, .infer = infer, .kernel = kernel, .reference = reference,
          .sample = sample};
}
// clang-format on
TENSAN_REGISTER_OP(record);
