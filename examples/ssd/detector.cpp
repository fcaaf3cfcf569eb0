#include "detector.h"

#include <cmath>
#include <random>

#include "tensan/tensan.h"

namespace {

using tensan::DType;
using tensan::Tensor;

constexpr int64_t kAnchorsPerCell = 2;
constexpr double kMomentum = 0.9;

enum Layer : uint8_t { kFirst, kSecond, kThird, kClassHead, kBoxHead };

// From (B, anchors per cell * width, H, W) to (B, A, width), in the order of multibox_prior.
Tensor by_anchor(const Tensor& head, int64_t width) {
  return reshape(transpose(head, {0, 2, 3, 1}), {head.shape()[0], -1, width});
}

}  // namespace

Detector::Detector() {
  std::mt19937 random(1);
  const auto add_convolution = [&](int64_t filters, int64_t channels, double gain) {
    const tensan::Shape shape = {filters, channels, 3, 3};
    const double bound = gain * std::sqrt(6.0 / static_cast<double>(channels * 9));
    std::vector<float> weights(static_cast<size_t>(shape.element_count()));
    for (float& weight : weights)
      weight = static_cast<float>(bound * ((static_cast<double>(random()) * 0x1p-31) - 1));
    parameters_.push_back(Tensor::from(shape, weights));
    parameters_.push_back(Tensor::zeros(DType::kFloat32, {filters}));
  };
  add_convolution(6, kChannels, 1);
  add_convolution(8, 6, 1);
  add_convolution(12, 8, 1);
  add_convolution(kAnchorsPerCell * (kClasses + 1), 12, 0.1);
  add_convolution(kAnchorsPerCell * 4, 12, 0.1);
  for (const Tensor& parameter : parameters_)
    velocities_.push_back(Tensor::zeros(DType::kFloat32, parameter.shape()));
}

Detector::Predictions Detector::predict(const Tensor& images) const {
  const auto convolve = [&](const Tensor& input, size_t layer, int64_t stride = 1) {
    return conv2d(input, parameters_[2 * layer], parameters_[(2 * layer) + 1],
                  {.stride = stride, .padding = 1});
  };
  Tensor features = max_pool2d(relu(convolve(images, kFirst, 2)), 2);
  features = relu(convolve(features, kSecond));
  features = relu(convolve(features, kThird));
  return {.anchors = multibox_prior(features, {.sizes = {0.28, 0.4}}),
          .scores = transpose(by_anchor(convolve(features, kClassHead), kClasses + 1), {0, 2, 1}),
          .offsets = reshape(by_anchor(convolve(features, kBoxHead), 4), {images.shape()[0], -1})};
}

Tensor Detector::train(const Batch& batch, double learning_rate) {
  tensan::Tape tape;
  const auto [anchors, scores, offsets] = predict(batch.images);
  const tensan::AnchorTargets targets =
      multibox_target(anchors, batch.labels, scores, {.negative_mining_ratio = 3});
  const Tensor class_loss =
      cross_entropy(scores, cast(targets.classes, DType::kInt64), {.ignore_index = -1});
  const Tensor box_loss =
      smooth_l1_loss(offsets * targets.mask, targets.offsets, tensan::Reduction::kSum);
  Tensor loss = class_loss + box_loss / maximum(sum(targets.mask), 1);

  // Each velocity decays, and then has its gradient added by the backward pass itself.
  std::vector<tensan::GradSource> sources;
  for (size_t i = 0; i < parameters_.size(); ++i) {
    velocities_[i] = velocities_[i] * kMomentum;
    sources.push_back({parameters_[i], {tensan::GradRequest::kAdd, velocities_[i]}});
  }
  tape.backward(loss, sources);
  for (size_t i = 0; i < parameters_.size(); ++i) parameters_[i] -= learning_rate * velocities_[i];
  return loss;
}

Tensor Detector::detect(const Tensor& images) const {
  const auto [anchors, scores, offsets] = predict(images);
  return multibox_detection(softmax(scores, 1), offsets, anchors,
                            {.threshold = 0.05, .nms_threshold = 0.3, .nms_topk = 20});
}
