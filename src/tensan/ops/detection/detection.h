// Boxes, anchors and matching, for single-shot detectors. docs/operators.md has the rules.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "tensan/tensor/tensor.h"

namespace tensan {

// Indices, stored in the scores' dtype, with -1 for unmatched.
struct Matching {
  Tensor row_matches;     // (..., N): each row's column.
  Tensor column_matches;  // (..., M): each column's row.
};

// Matches the rows of each (N, M) matrix to its columns, greedily from the best score: the largest,
// or with `is_ascend` the smallest. Takes only scores strictly better than `threshold`, and at most
// `topk` pairs; -1 means no limit.
Matching bipartite_matching(const Tensor& scores, double threshold, bool is_ascend = false,
                            Integer topk = -1);

// (x1, y1, x2, y2), or (x, y, width, height).
enum class BoxFormat : uint8_t { kCorner, kCenter };

// Intersection over union of each box of `a`, (A..., 4), with each of `b`, (B..., 4).
Tensor box_iou(const Tensor& a, const Tensor& b, BoxFormat format = BoxFormat::kCorner);

struct NmsOptions {
  double overlap_thresh = 0.5;
  double valid_thresh = 0;
  int64_t topk = -1;
  int64_t coord_start = 2;
  int64_t score_index = 1;
  int64_t id_index = -1;
  int64_t background_id = -1;
  bool force_suppress = false;
  BoxFormat in_format = BoxFormat::kCorner;
  BoxFormat out_format = BoxFormat::kCorner;
};

// Non-maximum suppression of the rows of (..., n, k). Survivors come first; other rows are all -1.
Tensor box_nms(const Tensor& data, const NmsOptions& options = {});

struct PriorOptions {
  std::vector<double> sizes = {1};
  std::vector<double> ratios = {1};
  bool clip = false;
  std::array<double, 2> steps = {-1, -1};  // (y, x), as are the offsets.
  std::array<double, 2> offsets = {0.5, 0.5};
};

// Anchors (1, A, 4) for each cell of features (B, C, H, W).
Tensor multibox_prior(const Tensor& features, const PriorOptions& options = {});

inline constexpr std::array<double, 4> kDefaultVariances = {0.1, 0.1, 0.2, 0.2};

struct TargetOptions {
  double overlap_threshold = 0.5;
  double ignore_label = -1;
  double negative_mining_ratio = -1;
  double negative_mining_thresh = 0.5;
  std::array<double, 4> variances = kDefaultVariances;
};

struct AnchorTargets {
  Tensor offsets;  // (B, 4A).
  Tensor mask;     // (B, 4A): 1 for a matched anchor's offsets.
  Tensor classes;  // (B, A): class + 1, 0 for background, or ignore_label.
};

// What each anchor should predict, given labels (B, L, 5) and class scores (B, C, A).
AnchorTargets multibox_target(const Tensor& anchors, const Tensor& labels,
                              const Tensor& class_scores, const TargetOptions& options = {});

struct DetectionOptions {
  bool clip = true;
  double threshold = 0.01;
  double nms_threshold = 0.5;
  bool force_suppress = false;
  int64_t nms_topk = -1;
  std::array<double, 4> variances = kDefaultVariances;
};

// Rows (B, A, 6) of class, score and corners, best first. Dropped rows are all -1.
Tensor multibox_detection(const Tensor& class_probs, const Tensor& offsets, const Tensor& anchors,
                          const DetectionOptions& options = {});

}  // namespace tensan
