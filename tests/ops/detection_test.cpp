// Neither NumPy nor PyTorch has these operators, so the values here are worked out from their
// rules.

#include "tests/support/errors.h"
#include "tests/support/tensors.h"

namespace tensan::test {
namespace {

TEST(BoxIou, InBothFormats) {
  EXPECT_HOLDS(box_iou(vector_of({5, 0, 6, 1}), vector_of({NAN, 0, 1, 1})), {NAN});
  const Tensor others = tensor_of({4, 4}, {1, 1, 3, 3, 2, 0, 4, 2, 1, 1, 1, 1, 2, 2, 0, 0});
  EXPECT_HOLDS(box_iou(vector_of({0, 0, 2, 2}), others), {1.0 / 7, 0, 0, 0});
  EXPECT_HOLDS(box_iou(vector_of({0, 0, 2, 2}), vector_of({1, 0, 2, 2}), BoxFormat::kCenter),
               {1.0 / 3});
}

// Rows 0 and 1 overlap by 2/3, and rows 1 and 2 by 3/4. Only row 2 has id 1.
Tensor four_rows() {
  return tensor_of({4, 6},
                   {0, 0.5, 0, 0, 2, 1, 0, 0.9, 0, 0, 3, 1, 1, 0.7, 0, 0, 4, 1, 0, 0, 8, 8, 9, 9});
}

TEST(BoxNms, KeepsTheBestOfBoxesThatOverlap) {
  const auto scores = [](const NmsOptions& options) {
    return box_nms(four_rows(), options).slice(1, 1, 2);
  };
  EXPECT_HOLDS(scores({}), {0.9, -1, -1, -1});
  EXPECT_ERROR(scores({.valid_thresh = NAN}), "expected valid_thresh to be a number");
  EXPECT_HOLDS(scores({.overlap_thresh = 0.75}), {0.9, 0.7, 0.5, -1});
  EXPECT_HOLDS(scores({.overlap_thresh = 0.75, .topk = 2}), {0.9, 0.7, -1, -1});
  EXPECT_HOLDS(scores({.valid_thresh = -1, .id_index = 0}), {0.9, 0.7, 0, -1});
  EXPECT_HOLDS(scores({.id_index = 0, .force_suppress = true}), {0.9, -1, -1, -1});
  EXPECT_HOLDS(scores({.id_index = 0, .background_id = 0}), {0.7, -1, -1, -1});
  EXPECT_HOLDS(box_nms(four_rows(), {.out_format = BoxFormat::kCenter}).slice(0, 0, 2),
               {0, 0.9, 1.5, 0.5, 3, 1, -1, -1, -1, -1, -1, -1});
  EXPECT_ERROR(box_nms(four_rows(), {.coord_start = 3}),
               "box_nms: expected coord_start to leave 4 of the 6 columns of data, got 3");
}

TEST(MultiboxPrior, GivesEachSizeAndThenEachFurtherRatio) {
  const Tensor features = Tensor::zeros(DType::kFloat64, {5, 3, 1, 2});
  const Tensor anchors = multibox_prior(features, {.sizes = {0.4, 0.8}, .ratios = {1, 4}});
  ASSERT_EQ(anchors.shape(), Shape({1, 6, 4}));
  EXPECT_HOLDS(anchors.slice(1, 0, 4), {0.15, 0.3, 0.35, 0.7, 0.05, 0.1, 0.45, 0.9, 0.05, 0.4, 0.45,
                                        0.6, 0.65, 0.3, 0.85, 0.7});
  EXPECT_HOLDS(multibox_prior(features, {.clip = true, .steps = {0.2, 0.6}, .offsets = {1, 0}}),
               {0, 0, 0.25, 0.7, 0.35, 0, 0.85, 0.7});
}

Tensor strips() {
  return tensor_of({1, 5, 4}, {0, 0, 4, 1, 0, 0, 3, 1, 10, 0, 11, 1, 20, 0, 21, 1, 30, 0, 31, 1});
}

TEST(MultiboxTarget, MatchesOneToOneAndThenByThreshold) {
  // The second object overlaps anchor 2 by only a quarter.
  const Tensor labels = tensor_of({1, 3, 5}, {1, 0, 0, 4, 1, -1, -1, -1, -1, -1, 0, 10, 0, 14, 1});
  const Tensor scores = tensor_of({1, 2, 5}, {0, 0, 0, 2, 1, 0, 0, 0, 0, 0});
  const AnchorTargets plain = multibox_target(strips(), labels, scores);
  EXPECT_HOLDS(plain.classes, {2, 2, 1, 0, 0});
  EXPECT_HOLDS(plain.mask.slice(1, 0, 20, 4), {1, 1, 1, 0, 0});
  EXPECT_HOLDS(plain.offsets.slice(1, 4, 16), {0.5 / 3 / 0.1, 0, std::log(4.0 / 3) / 0.2, 0, 15, 0,
                                               std::log(4) / 0.2, 0, 0, 0, 0, 0});

  // Anchor 1 is too close to be a negative, and anchor 4 is less sure of the background than 3.
  const TargetOptions mining = {
      .overlap_threshold = 0.75, .ignore_label = -2, .negative_mining_ratio = 0.9};
  EXPECT_HOLDS(multibox_target(strips(), labels, scores, mining).classes, {2, -2, 1, -2, 0});
}

TEST(MultiboxDetection, UndoesTheTargetsEncoding) {
  const Tensor labels = tensor_of({1, 1, 5}, {1, 0.5, 0.2, 4, 0.9});
  const AnchorTargets targets = multibox_target(
      strips(), labels, Tensor::zeros(DType::kFloat64, {1, 3, 5}), {.overlap_threshold = 0.3});
  const Tensor probs =
      tensor_of({1, 3, 5}, {0.1, 0.1, 0.7, 1, 1, 0.1, 0.2, 0.3, 0.01, 0, 0.8, 0.7, 0, 0, 0});
  const Tensor found = multibox_detection(probs, targets.offsets, strips(), {.clip = false});
  EXPECT_HOLDS(found.slice(1, 0, 3),
               {1, 0.8, 0.5, 0.2, 4, 0.9, 0, 0.3, 10, 0, 11, 1, -1, -1, -1, -1, -1, -1});
  EXPECT_HOLDS(multibox_detection(probs, targets.offsets, strips(), {.nms_topk = 1}).slice(1, 0, 2),
               {1, 0.8, 0.5, 0.2, 1, 0.9, -1, -1, -1, -1, -1, -1});
}

}  // namespace
}  // namespace tensan::test
