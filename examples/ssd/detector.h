#pragma once

#include <vector>

#include "images.h"

// A single-shot detector: three convolutions, and two more that predict a class and a box for each
// anchor.
class Detector {
 public:
  Detector();

  // One step of SGD with momentum. Returns the loss before it, without waiting for anything.
  tensan::Tensor train(const Batch& batch, double learning_rate);

  // For each image, rows of class, score, x1, y1, x2, y2, best first.
  tensan::Tensor detect(const tensan::Tensor& images) const;

 private:
  struct Predictions {
    tensan::Tensor anchors;  // (1, A, 4)
    tensan::Tensor scores;   // (B, classes + 1, A)
    tensan::Tensor offsets;  // (B, 4A)
  };

  Predictions predict(const tensan::Tensor& images) const;

  std::vector<tensan::Tensor> parameters_;  // A weight and a bias for each convolution.
  std::vector<tensan::Tensor> velocities_;
};
