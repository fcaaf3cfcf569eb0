#include "tensan/ops/detection/family.h"

namespace tensan {
namespace internal {
namespace {

constexpr int64_t kLabelWidth = 5;
constexpr int64_t kUnmatched = -1;

Specs infer_targets(InputSpecs inputs, const Params& params) {
  expect_rank(inputs[0], "anchors", 3, 3);
  expect_rank(inputs[1], "labels", 3, 3);
  expect_rank(inputs[2], "class_scores", 3, 3);
  expect_reals(params, "variances", 4, 0);
  expect_no_nan(params);
  const int64_t anchors = inputs[0].shape[1];
  const int64_t batch = inputs[1].shape[0];
  expect_shape(inputs[0], "anchors", {1, anchors, 4});
  expect_shape(inputs[1], "labels", inputs[1].shape.with(2, kLabelWidth));
  expect_shape(inputs[2], "class_scores",
               {batch, std::max<int64_t>(inputs[2].shape[1], 1), anchors});
  const TensorSpec offsets = {inputs[0].dtype, {batch, 4 * anchors}};
  return {offsets, offsets, {inputs[0].dtype, {batch, anchors}}};
}

struct Assignment {
  explicit Assignment(const KernelArgs& args)
      : anchors(args.inputs[0]),
        labels(args.inputs[1]),
        scores(args.inputs[2]),
        offsets(args.outputs[0]),
        mask(args.outputs[1]),
        classes(args.outputs[2]),
        anchor_count(anchors.shape[1]),
        label_count(labels.shape[1]),
        overlap_threshold(args.params.real("overlap_threshold")),
        ignore_label(args.params.real("ignore_label")),
        mining_ratio(args.params.real("negative_mining_ratio")),
        mining_threshold(args.params.real("negative_mining_thresh")),
        variances(args.params.reals("variances")) {}

  const double* label(int64_t image, int64_t index) const {
    return labels.at(((image * label_count) + index) * kLabelWidth);
  }

  // The IoU of an anchor and a label, or -1 if the label is padding.
  double overlap(int64_t image, int64_t anchor, int64_t index) const {
    const double* row = label(image, index);
    return row[0] >= 0 ? iou(Box::read(anchors.at(4 * anchor)), Box::read(row + 1)) : -1;
  }

  // The first of the labels that overlap the anchor most.
  Scored best_label(int64_t image, int64_t anchor) const {
    Scored best = {-1, kUnmatched};
    for (int64_t i = 0; i < label_count; ++i) {
      if (const double score = overlap(image, anchor, i); score > best.score) best = {score, i};
    }
    return best;
  }

  // The score for hard negative mining: minus the background's probability, so that the hardest
  // anchor scores highest. NaN counts as easy.
  double hardness(int64_t image, int64_t anchor) const {
    const int64_t count = scores.shape[1];
    const double* column = scores.at((image * count * anchor_count) + anchor);
    double total = 1;
    for (int64_t i = 1; i < count; ++i) total += std::exp(column[i * anchor_count] - column[0]);
    return is_nan(total) ? -2 : -1 / total;
  }

  double negatives_for(int64_t positives) const {
    return std::floor(mining_ratio * static_cast<double>(positives));
  }

  void store(int64_t image, int64_t anchor, int64_t match) const {
    const int64_t place = (image * anchor_count) + anchor;
    Quad encoded = {};
    classes[place] = mining_ratio > 0 ? ignore_label : 0;
    if (match != kUnmatched) {
      const Quad a = Box::read(anchors.at(4 * anchor)).as(BoxFormat::kCenter);
      const Quad g = Box::read(label(image, match) + 1).as(BoxFormat::kCenter);
      encoded = {(g[0] - a[0]) / a[2] / variances[0], (g[1] - a[1]) / a[3] / variances[1],
                 std::log(g[2] / a[2]) / variances[2], std::log(g[3] / a[3]) / variances[3]};
      classes[place] = label(image, match)[0] + 1;
    }
    std::ranges::copy(encoded, offsets.at(4 * place));
    std::fill_n(mask.at(4 * place), 4, match != kUnmatched ? 1 : 0);
  }

  Source<double> anchors;
  Source<double> labels;
  Source<double> scores;
  Sink<double> offsets;
  Sink<double> mask;
  Sink<double> classes;
  int64_t anchor_count;
  int64_t label_count;
  double overlap_threshold;
  double ignore_label;
  double mining_ratio;
  double mining_threshold;
  std::span<const double> variances;
};

void assign_image(const Assignment& p, int64_t image) {
  WorkspaceLayout layout;
  const auto pairs_slice =
      layout.add<Scored>("pairs", checked_multiply(p.anchor_count, p.label_count));
  const auto best_slice = layout.add<Scored>("best labels", p.anchor_count);
  const auto negatives_slice = layout.add<Scored>("negatives", p.anchor_count);
  const Workspace workspace(layout);
  Scored* pairs = workspace[pairs_slice].data();
  Scored* best = workspace[best_slice].data();
  Scored* negatives = workspace[negatives_slice].data();

  int64_t count = 0;
  for (int64_t anchor = 0; anchor < p.anchor_count; ++anchor) {
    best[anchor] = {-1, kUnmatched};
    for (int64_t i = 0; i < p.label_count; ++i) {
      const double score = p.overlap(image, anchor, i);
      if (score > 0) pairs[count++] = {score, (anchor * p.label_count) + i};
      if (score > best[anchor].score) best[anchor] = {score, i};
    }
  }
  count = match_greedily(pairs, count, p.anchor_count, p.label_count, INT64_MAX);
  for (int64_t i = 0; i < count; ++i)
    best[pairs[i].index / p.label_count] = {kInfinity<double>, pairs[i].index % p.label_count};

  int64_t positives = 0;
  count = 0;
  for (int64_t anchor = 0; anchor < p.anchor_count; ++anchor) {
    const double score = best[anchor].score;
    const bool matched = std::isinf(score) || (score > 0 && score > p.overlap_threshold);
    p.store(image, anchor, matched ? best[anchor].index : kUnmatched);
    positives += matched ? 1 : 0;
    if (p.mining_ratio > 0 && !matched && score < p.mining_threshold)
      negatives[count++] = {p.hardness(image, anchor), anchor};
  }
  sort_best_first(negatives, count);
  for (int64_t i = 0; i < count && static_cast<double>(i) < p.negatives_for(positives); ++i) {
    p.classes[(image * p.anchor_count) + negatives[i].index] = 0;
  }
}

void targets_kernel(const KernelArgs& args) {
  const Assignment p(args);
  parallel_each(p.labels.shape[0], 16 * p.anchor_count * (p.label_count + 1),
                [&](int64_t image) { assign_image(p, image); });
}

void assign_plainly(const Assignment& p, int64_t image) {
  std::vector<double> overlaps;
  for (int64_t i = 0; i < p.anchor_count * p.label_count; ++i)
    overlaps.push_back(p.overlap(image, i / p.label_count, i % p.label_count));
  const std::vector<int64_t> pairs = match_plainly(overlaps, p.label_count, 0, INT64_MAX);
  std::vector<Scored> negatives;
  int64_t positives = 0;
  for (int64_t anchor = 0; anchor < p.anchor_count; ++anchor) {
    const Scored best = p.best_label(image, anchor);
    int64_t match = best.score > std::max(p.overlap_threshold, 0.0) ? best.index : kUnmatched;
    for (const int64_t pair : pairs) {
      if (pair / p.label_count == anchor) match = pair % p.label_count;
    }
    p.store(image, anchor, match);
    if (match != kUnmatched) ++positives;
    if (match == kUnmatched && best.score < p.mining_threshold)
      negatives.push_back({p.hardness(image, anchor), anchor});
  }
  for (const Scored& negative : negatives) {
    const auto harder =
        std::ranges::count_if(negatives, [&](const Scored& other) { return other < negative; });
    if (static_cast<double>(harder) < p.negatives_for(positives))
      p.classes[(image * p.anchor_count) + negative.index] = 0;
  }
}

void targets_reference(const KernelArgs& args) {
  const Assignment p(args);
  for (int64_t image = 0; image < p.labels.shape[0]; ++image) assign_plainly(p, image);
}

Sample sample_targets(Sampler& sampler, DType dtype) {
  const int64_t batch = sampler.size() > 0 ? (sampler.size() / 2000) + 1 : sampler.extent(3);
  const int64_t anchors = sampler.size() > 0 ? 60 : sampler.extent(20);
  const int64_t count = sampler.extent(4);
  const std::vector<double> boxes = sample_boxes(sampler, batch * count);
  const std::vector<double> classes = sampler.values(batch * count, -0.9, 2.9);
  std::vector<double> labels;
  for (size_t i = 0; i < classes.size(); ++i) {
    labels.push_back(std::floor(classes[i]));
    labels.insert(labels.end(), &boxes[4 * i], &boxes[4 * i] + 4);
  }
  return {{sampler.tensor_of(dtype, {1, anchors, 4}, sample_boxes(sampler, anchors)),
           sampler.tensor_of(dtype, {batch, count, kLabelWidth}, labels),
           sampler.tensor(dtype, {batch, sampler.between(1, 4), anchors})},
          {{"overlap_threshold", sampler.coin() ? 0.25 : 0.5},
           {"ignore_label", -sampler.between(1, 2)},
           {"negative_mining_ratio", sampler.coin() ? 1.5 : -1},
           {"negative_mining_thresh", sampler.coin() ? 0.125 : 0.5},
           {"variances", sampler.values(4, 0.1, 0.5)}}};
}

}  // namespace

void add_multibox_target(OpList& list) {
  const TargetOptions defaults;
  list.add({.name = "multibox_target",
            .summary = "The offsets and the class that each anchor should predict",
            .inputs = {{.name = "anchors", .differentiable = false},
                       {.name = "labels", .differentiable = false},
                       {.name = "class_scores", .differentiable = false}},
            .outputs = {"offsets", "mask", "classes"},
            .params = {{"overlap_threshold", defaults.overlap_threshold},
                       {"ignore_label", defaults.ignore_label},
                       {"negative_mining_ratio", defaults.negative_mining_ratio},
                       {"negative_mining_thresh", defaults.negative_mining_thresh},
                       {"variances", reals_of(defaults.variances)}},
            .dtypes = kFloatDTypes,
            .infer = infer_targets,
            .kernel = in_slabs<targets_kernel, /*kShared=*/0>,
            .reference = targets_reference,
            .sample = sample_targets,
            .accuracy = Accuracy::kExact});
}

}  // namespace internal

AnchorTargets multibox_target(const Tensor& anchors, const Tensor& labels,
                              const Tensor& class_scores, const TargetOptions& options) {
  const std::vector<Tensor> outputs =
      internal::call_for_all("multibox_target", {anchors, labels, class_scores},
                             {{"overlap_threshold", options.overlap_threshold},
                              {"ignore_label", options.ignore_label},
                              {"negative_mining_ratio", options.negative_mining_ratio},
                              {"negative_mining_thresh", options.negative_mining_thresh},
                              {"variances", internal::reals_of(options.variances)}});
  return {outputs[0], outputs[1], outputs[2]};
}

}  // namespace tensan
