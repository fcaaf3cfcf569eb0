#pragma once

#include "tensan/tensor/tensor.h"

// From 0 to 1, over all classes together. A detection is right if it is the first of its class to
// overlap an object by more than a half.
double average_precision(const tensan::Tensor& detections, const tensan::Tensor& labels);
