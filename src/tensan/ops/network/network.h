// Layers and losses, as in torch.nn.functional. To omit an optional tensor, pass an undefined one.
// Images are (N, C, H, W) or (C, H, W), and a size is one number or (height, width).
#pragma once

#include <cstdint>
#include <optional>

#include "tensan/ops/int_list.h"
#include "tensan/tensor/tensor.h"

namespace tensan {

// input * transpose(weight) + bias.
Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias = {});

struct ConvOptions {
  IntList stride = 1;
  IntList padding = 0;
  IntList dilation = 1;
  int64_t groups = 1;
};
Tensor conv2d(const Tensor& input, const Tensor& weight, const Tensor& bias = {},
              const ConvOptions& options = {});

struct MaxPoolOptions {
  IntList stride = {};  // By default, the kernel's size.
  IntList padding = 0;
  IntList dilation = 1;
  bool ceil_mode = false;
};
Tensor max_pool2d(const Tensor& input, const IntList& kernel_size,
                  const MaxPoolOptions& options = {});

struct AvgPoolOptions {
  IntList stride = {};  // By default, the kernel's size.
  IntList padding = 0;
  bool ceil_mode = false;
  bool count_include_pad = true;
  std::optional<int64_t> divisor_override = {};
};
Tensor avg_pool2d(const Tensor& input, const IntList& kernel_size,
                  const AvgPoolOptions& options = {});

Tensor softmax(const Tensor& input, Integer axis = -1);
Tensor log_softmax(const Tensor& input, Integer axis = -1);

// Normalises each channel by the running statistics, or if `training` by the batch's own.
Tensor batch_norm(const Tensor& input, const Tensor& running_mean, const Tensor& running_var,
                  const Tensor& weight = {}, const Tensor& bias = {}, bool training = false,
                  double eps = 1e-5);

// batch_norm in training, which returns the updated running statistics that PyTorch would
// write in place.
struct BatchNormStep {
  Tensor out;
  Tensor running_mean;
  Tensor running_var;
};
BatchNormStep batch_norm_step(const Tensor& input, const Tensor& running_mean,
                              const Tensor& running_var, const Tensor& weight = {},
                              const Tensor& bias = {}, double momentum = 0.1, double eps = 1e-5);

// Normalises over the last axes, whose extents are `normalized_shape`.
Tensor layer_norm(const Tensor& input, const IntList& normalized_shape, const Tensor& weight = {},
                  const Tensor& bias = {}, double eps = 1e-5);

enum class Reduction : uint8_t { kMean, kSum, kNone };

struct CrossEntropyOptions {
  Tensor weight = {};  // For each class.
  int64_t ignore_index = -100;
  Reduction reduction = Reduction::kMean;
  double label_smoothing = 0;
};

// `input` is (C), or (N, C, ...). `target` is either class indices, in the input's shape without C,
// or probabilities, in the input's shape and dtype.
Tensor cross_entropy(const Tensor& input, const Tensor& target,
                     const CrossEntropyOptions& options = {});

Tensor smooth_l1_loss(const Tensor& input, const Tensor& target,
                      Reduction reduction = Reduction::kMean, double beta = 1);

}  // namespace tensan
