#include <tensan/operator.h>

#include "../scale.h"

static tensan::OpRecord record() {
  return {.name = "scale",
          .inputs = {{"x"}, {"key", tensan::InputRole::kOther}},
          .dtypes = {tensan::DType::kFloat32},
          .infer =
              [](std::span<const tensan::TensorSpec> inputs, const tensan::Params&) {
                if (inputs[0].shape.rank() != 0 ||
                    inputs[1] != tensan::TensorSpec{tensan::DType::kUint8, {3}})
                  throw tensan::Error("expected a number and three bytes");
                return std::vector{inputs[0]};
              },
          .kernel =
              [](const tensan::KernelArgs& args) {
                args.outputs[0].elements<float>()[0] = scale(
                    args.inputs[0].elements<float>()[0], args.inputs[1].elements<uint8_t>().data());
              },
          .reference =
              [](const tensan::KernelArgs& args) {
                args.outputs[0].elements<float>()[0] = 2 * args.inputs[0].elements<float>()[0];
              },
          .sample = [](tensan::Sampler& sampler, tensan::DType dtype) -> tensan::Sample {
            std::vector<double> key(3);
            for (double& byte : key) byte = static_cast<double>(sampler.between(0, 7));
            return {{tensan::Tensor::full(dtype, {}, 1),
                     sampler.tensor_of(tensan::DType::kUint8, {3}, key)}};
          }};
}
TENSAN_REGISTER_OP(record);
