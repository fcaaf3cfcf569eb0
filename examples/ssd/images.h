// Generated pictures: one or two red or green rectangles, in noise.
#pragma once

#include <cstdint>

#include "tensan/tensor/tensor.h"

inline constexpr int64_t kImageSide = 32;
inline constexpr int64_t kChannels = 3;
inline constexpr int64_t kClasses = 2;
inline constexpr int64_t kMostObjects = 2;

struct Batch {
  static tensan::Shape images_shape(int64_t count) {
    return {count, kChannels, kImageSide, kImageSide};
  }
  static tensan::Shape labels_shape(int64_t count) { return {count, kMostObjects, 5}; }

  tensan::Tensor images;
  tensan::Tensor labels;  // Rows of class, x1, y1, x2, y2; all -1 for no object.
};

// The same seed gives the same batch.
Batch draw_batch(int64_t count, uint32_t seed);
