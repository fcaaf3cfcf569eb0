#pragma once

#include "tensan/ops/network/network.h"
#include "tensan/ops/support/kernel.h"
#include "tensan/ops/support/plain.h"

namespace tensan::internal {

constexpr InputSpec optional_input(const char* name, bool differentiable = true) {
  return {name, InputRole::kData, Arity::kOptional, differentiable};
}

// Samples an optional input: half of the time, an undefined tensor.
inline Tensor maybe_tensor(Sampler& sampler, DType dtype, const Shape& shape) {
  return sampler.coin() ? sampler.tensor(dtype, shape) : Tensor();
}

inline constexpr std::array kReductions = {"mean", "sum", "none"};
inline ParamSpec reduction_param() { return ParamSpec::choice("reduction", "mean sum none"); }
inline Param reduction_param(Reduction reduction) {
  return {"reduction", kReductions.at(static_cast<size_t>(reduction))};
}
inline Param sample_reduction_param(Sampler& sampler) {
  return reduction_param(static_cast<Reduction>(sampler.between(0, 2)));
}

void add_linear(OpList& list);
void add_conv2d(OpList& list);
void add_pooling_ops(OpList& list);
void add_softmax_ops(OpList& list);
void add_batch_norm(OpList& list);
void add_layer_norm(OpList& list);
void add_cross_entropy(OpList& list);
void add_smooth_l1_loss(OpList& list);

}  // namespace tensan::internal
