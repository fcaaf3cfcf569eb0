#include "precision.h"

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "tensan/tensan.h"

double average_precision(const tensan::Tensor& detections, const tensan::Tensor& labels) {
  using tensan::Tensor;
  std::vector<std::pair<float, bool>> ranked;  // Score, and whether it is right.
  double objects = 0;
  for (int64_t image = 0; image < labels.shape()[0]; ++image) {
    const Tensor found =
        detections.slice(0, image, image + 1).view_as(detections.shape().drop_first(1));
    const Tensor wanted = labels.slice(0, image, image + 1).view_as(labels.shape().drop_first(1));
    const Tensor classes = transpose(wanted.slice(1, 0, 1));
    const Tensor hits = where(equal(found.slice(1, 0, 1), classes),
                              box_iou(found.slice(1, 2, 6), wanted.slice(1, 1, 5)), 0);
    const std::vector<float> overlaps = max(hits, 1).to_vector<float>();
    const std::vector<int64_t> nearest = argmax(hits, 1).to_vector<int64_t>();
    const std::vector<float> scores = found.slice(1, 1, 2).to_vector<float>();

    objects += sum(greater(classes, -1)).item();
    std::vector<bool> claimed(static_cast<size_t>(wanted.shape()[0]));
    for (size_t i = 0; i < scores.size() && scores[i] > 0; ++i) {
      const auto object = static_cast<size_t>(nearest[i]);
      const bool is_right = overlaps[i] > 0.5 && !claimed[object];
      if (is_right) claimed[object] = true;
      ranked.emplace_back(scores[i], is_right);
    }
  }

  std::ranges::sort(ranked, std::greater());
  double seen = 0;
  double right = 0;
  double total = 0;
  for (const auto& [score, is_right] : ranked) {
    ++seen;
    if (is_right) total += ++right / seen;
  }
  return total / objects;
}
