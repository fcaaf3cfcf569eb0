#include "tensan/ops/detection/family.h"

namespace tensan {
namespace internal {
namespace {

constexpr int64_t kDetectionWidth = 6;

Specs infer_detections(InputSpecs inputs, const Params& params) {
  expect_rank(inputs[0], "class_probs", 3, 3);
  expect_reals(params, "variances", 4, 0);
  expect_limit(params, "nms_topk");
  const int64_t batch = inputs[0].shape[0];
  const int64_t anchors = inputs[0].shape[2];
  expect_shape(inputs[1], "offsets", {batch, checked_multiply(anchors, 4)});
  expect_shape(inputs[2], "anchors", {1, anchors, 4});
  return {{inputs[0].dtype, {batch, anchors, kDetectionWidth}}};
}

struct Decoder {
  explicit Decoder(const KernelArgs& args)
      : probs(args.inputs[0]),
        offsets(args.inputs[1]),
        anchors(args.inputs[2]),
        classes(probs.shape[1]),
        count(probs.shape[2]),
        threshold(rounded_threshold(args.params.real("threshold"), args.inputs[0].dtype)),
        clip(args.params.flag("clip")),
        variances(args.params.reals("variances")) {}

  Candidate decode(int64_t image, int64_t anchor) const {
    Scored best = {threshold, 0};
    for (int64_t i = 1; i < classes; ++i) {
      const double score = probs[(((image * classes) + i) * count) + anchor];
      if (score > best.score) best = {score, i};
    }
    if (best.index == 0) return {{}, std::nan(""), -1};
    const double* o = offsets.at(4 * ((image * count) + anchor));
    const Quad a = Box::read(anchors.at(4 * anchor)).as(BoxFormat::kCenter);
    const Quad centred = {a[0] + (o[0] * variances[0] * a[2]), a[1] + (o[1] * variances[1] * a[3]),
                          a[2] * std::exp(o[2] * variances[2]),
                          a[3] * std::exp(o[3] * variances[3])};
    const Box box = Box::read(centred.data(), BoxFormat::kCenter);
    return {clip ? box.clipped() : box, best.score, static_cast<double>(best.index - 1)};
  }

  Source<double> probs;
  Source<double> offsets;
  Source<double> anchors;
  int64_t classes;
  int64_t count;
  double threshold;
  bool clip;
  std::span<const double> variances;
};

template <auto kSuppress>
void detect(const KernelArgs& args) {
  const Decoder decoder(args);
  const Suppression suppression = {args.params.real("nms_threshold"),
                                   expect_limit(args.params, "nms_topk"),
                                   args.params.flag("force_suppress")};
  const Sink<double> out(args.outputs[0]);
  const int64_t count = decoder.count;
  parallel_each(out.shape[0], 64 * count, [&](int64_t image) {
    const Scratch<Candidate> candidates("candidates", count);
    const Scratch<Scored> order("order", count);
    for (int64_t i = 0; i < count; ++i) candidates[i] = decoder.decode(image, i);
    const int64_t kept = (suppression.*kSuppress)(candidates.data(), count, order.data());
    double* row = out.at(image * count * kDetectionWidth);
    std::fill_n(row, count * kDetectionWidth, -1);
    for (int64_t i = 0; i < kept; ++i) {
      const Candidate& survivor = candidates[order[i].index];
      *row++ = survivor.id;
      *row++ = survivor.score;
      row = std::ranges::copy(survivor.box.corners, row).out;
    }
  });
}

Sample sample_detections(Sampler& sampler, DType dtype) {
  const int64_t batch = sampler.size() > 0 ? (sampler.size() / 2000) + 1 : sampler.extent(3);
  const int64_t anchors = sampler.size() > 0 ? 60 : sampler.extent(20);
  return {{sampler.tensor(dtype, {batch, sampler.between(1, 4), anchors}, 0, 1),
           sampler.tensor(dtype, {batch, 4 * anchors}, -3, 3),
           sampler.tensor_of(dtype, {1, anchors, 4}, sample_boxes(sampler, anchors))},
          {{"clip", sampler.coin()},
           {"threshold", sampler.coin() ? 0.5 : 0.01},
           {"nms_threshold", sampler.coin() ? 0.15 : 0.45},
           {"force_suppress", sampler.coin()},
           {"nms_topk", sampler.between(-1, 9)},
           {"variances", sampler.values(4, 0.1, 0.5)}}};
}

}  // namespace

void add_multibox_detection(OpList& list) {
  const DetectionOptions defaults;
  list.add({.name = "multibox_detection",
            .summary = "Decoded and suppressed rows of class, score and corners, then rows of -1",
            .inputs = {{"class_probs"}, {"offsets"}, {"anchors"}},
            .outputs = {"detections"},
            .params = {{"clip", defaults.clip},
                       {"threshold", defaults.threshold},
                       {"nms_threshold", defaults.nms_threshold},
                       {"force_suppress", defaults.force_suppress},
                       {"nms_topk", defaults.nms_topk},
                       {"variances", reals_of(defaults.variances)}},
            .dtypes = kFloatDTypes,
            .infer = infer_detections,
            .kernel = detect<&Suppression::run>,
            .reference = detect<&Suppression::run_plainly>,
            .sample = sample_detections,
            .accuracy = Accuracy::kExact});
}

}  // namespace internal

Tensor multibox_detection(const Tensor& class_probs, const Tensor& offsets, const Tensor& anchors,
                          const DetectionOptions& options) {
  return internal::call_op("multibox_detection", {class_probs, offsets, anchors},
                           {{"clip", options.clip},
                            {"threshold", options.threshold},
                            {"nms_threshold", options.nms_threshold},
                            {"force_suppress", options.force_suppress},
                            {"nms_topk", options.nms_topk},
                            {"variances", internal::reals_of(options.variances)}});
}

}  // namespace tensan
