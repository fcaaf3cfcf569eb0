#include "images.h"

#include <random>
#include <vector>

#include "tensan/tensan.h"

Batch draw_batch(int64_t count, uint32_t seed) {
  std::mt19937 random(seed);
  const auto between = [&](int64_t least, int64_t most) {
    return least + (static_cast<int64_t>(random()) % (most - least + 1));
  };
  std::vector<uint8_t> pixels(static_cast<size_t>(Batch::images_shape(count).element_count()));
  for (uint8_t& pixel : pixels) pixel = static_cast<uint8_t>(between(0, 60));
  std::vector<float> labels;

  for (int64_t image = 0; image < count; ++image) {
    const int64_t objects = between(1, kMostObjects);
    const int64_t first_class = between(0, kClasses - 1);
    for (int64_t object = 0; object < objects; ++object) {
      const int64_t label = (first_class + object) % kClasses;
      const int64_t width = between(8, 14);
      const int64_t height = between(8, 14);
      const int64_t left = between(0, kImageSide - width);
      const int64_t top = between(0, kImageSide - height);
      for (int64_t y = top; y < top + height; ++y) {
        const int64_t row = ((((image * kChannels) + label) * kImageSide) + y) * kImageSide;
        std::fill_n(pixels.begin() + row + left, width, uint8_t{255});
      }
      labels.push_back(static_cast<float>(label));
      for (const int64_t edge : {left, top, left + width, top + height})
        labels.push_back(static_cast<float>(edge) / kImageSide);
    }
    labels.resize(static_cast<size_t>(Batch::labels_shape(image + 1).element_count()), -1);
  }
  const auto bytes = tensan::Tensor::from(Batch::images_shape(count), pixels);
  return {(cast(bytes, tensan::DType::kFloat32) - 50) / 100,
          tensan::Tensor::from(Batch::labels_shape(count), labels)};
}
