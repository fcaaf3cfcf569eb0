// What the detection operators share. They all compute in double, so that a kernel and its
// reference come to the same decisions.
#pragma once

#include "tensan/ops/detection/detection.h"
#include "tensan/ops/support/kernel.h"
#include "tensan/ops/support/plain.h"

namespace tensan::internal {

using Quad = std::array<double, 4>;

struct Box {
  static Box read(const double* values, BoxFormat format = BoxFormat::kCorner);
  Quad as(BoxFormat format) const;
  Box clipped() const;  // To the unit square.

  Quad corners;
};

// Converts a gradient with respect to the corners into one with respect to the
// coordinates of `format`.
Quad gradient_by(BoxFormat format, const Quad& by_corners);

// Zero for disjoint or empty boxes, and NaN if any coordinate is NaN.
inline double iou(const Box& a, const Box& b) {
  const Quad& p = a.corners;
  const Quad& q = b.corners;
  if (is_nan((p[0] + p[1]) + (q[0] + q[1])) || is_nan((p[2] + p[3]) + (q[2] + q[3])))
    return std::nan("");
  const double width = std::min(p[2], q[2]) - std::max(p[0], q[0]);
  const double height = std::min(p[3], q[3]) - std::max(p[1], q[1]);
  if (width <= 0 || height <= 0) return 0;
  const double shared = width * height;
  return shared / (((p[2] - p[0]) * (p[3] - p[1])) + ((q[2] - q[0]) * (q[3] - q[1])) - shared);
}

inline ParamSpec format_param(const char* name) { return ParamSpec::choice(name, "corner center"); }
inline const char* format_name(BoxFormat format) {
  return format == BoxFormat::kCenter ? "center" : "corner";
}
inline BoxFormat format_of(const Params& params, std::string_view name) {
  return params.word(name) == "center" ? BoxFormat::kCenter : BoxFormat::kCorner;
}

inline ParamValue reals_of(std::span<const double> values) {
  return std::vector(values.begin(), values.end());
}

// Throws Error if a parameter is NaN, since every comparison with it would be false.
void expect_no_nan(const Params& params);

// Returns the parameter, which must be a count or -1.
int64_t expect_limit(const Params& params, std::string_view name);

// Throws Error unless the parameter has `count` numbers (one or more, if `count` is 0),
// all above `bound`.
std::span<const double> expect_reals(const Params& params, std::string_view name, size_t count,
                                     double bound);

// These call the kernel for a few entries of the batch at a time, so that it converts only those.
// Input number `shared` has no batch axis.
inline constexpr size_t kNoneShared = SIZE_MAX;
void run_in_slabs(void (*kernel)(const KernelArgs&), const KernelArgs& args, size_t shared);
void run_in_slabs(void (*kernel)(const Backward&), const Backward& args, size_t shared);

template <auto kKernel, size_t kShared = kNoneShared, class Args>
void in_slabs(const Args& args) {
  run_in_slabs(kKernel, args, kShared);
}

// Something with a score. Sorting these puts the best first, and keeps ties in order.
struct Scored {
  double score;
  int64_t index;

  bool operator<(const Scored& other) const {
    return score != other.score ? score > other.score : index < other.index;
  }
};
void sort_best_first(Scored* items, int64_t count);

// Goes through `pairs` from the best score down, and takes each whose row and column are both free.
// A pair's index is row * columns + column. Moves the taken pairs to the front, and
// returns their number.
int64_t match_greedily(Scored* pairs, int64_t count, int64_t rows, int64_t columns,
                       int64_t most_pairs);

// match_greedily for reference kernels: searches the whole matrix for each pair. Scores
// must exceed `threshold`.
std::vector<int64_t> match_plainly(const std::vector<double>& scores, int64_t columns,
                                   double threshold, int64_t most_pairs);

struct Candidate {
  Box box;
  double score;  // NaN for an invalid candidate.
  double id;
};

struct Suppression {
  double overlap;
  int64_t topk;
  bool across_ids;

  // Returns the number of survivors, and puts them first in `order`, which has room for all.
  int64_t run(const Candidate* candidates, int64_t count, Scored* order) const;
  int64_t run_plainly(const Candidate* candidates, int64_t count, Scored* order) const;
};

// Random boxes in the unit square, a few of them empty.
std::vector<double> sample_boxes(Sampler& sampler, int64_t count,
                                 BoxFormat format = BoxFormat::kCorner);

void add_bipartite_matching(OpList& list);
void add_box_iou(OpList& list);
void add_box_nms(OpList& list);
void add_multibox_prior(OpList& list);
void add_multibox_target(OpList& list);
void add_multibox_detection(OpList& list);

}  // namespace tensan::internal
