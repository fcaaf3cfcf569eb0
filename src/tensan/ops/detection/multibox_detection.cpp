#include "tensan/ops/detection/family.h"

namespace tensan {
namespace internal {
namespace {

constexpr int64_t kDetectionWidth = 6;

Specs infer_detections(InputSpecs inputs, const Params& params) {
  expect_rank(inputs[0], "class_probs", 3, 3);
  expect_reals(params, "variances", 4, 0);
  expect_no_nan(params);
  expect_limit(params, "nms_topk");
  const int64_t batch = inputs[0].shape[0];
  const int64_t anchors = inputs[0].shape[2];
  expect_shape(inputs[1], "offsets", {batch, checked_multiply(anchors, 4)});
  expect_shape(inputs[2], "anchors", {1, anchors, 4});
  return {{inputs[0].dtype, {batch, anchors, kDetectionWidth}}};
}

struct Decoder {
  Decoder(std::span<const InputView> inputs, const Params& params)
      : probs(inputs[0]),
        offsets(inputs[1]),
        anchors(inputs[2]),
        classes(probs.shape[1]),
        count(probs.shape[2]),
        threshold(rounded_threshold(params.real("threshold"), inputs[0].dtype)),
        clip(params.flag("clip")),
        variances(params.reals("variances")),
        suppression{params.real("nms_threshold"), expect_limit(params, "nms_topk"),
                    params.flag("force_suppress")} {}

  int64_t prob_of(int64_t image, int64_t label, int64_t anchor) const {
    return (((image * classes) + label) * count) + anchor;
  }
  int64_t offsets_of(int64_t image, int64_t anchor) const { return 4 * ((image * count) + anchor); }
  Quad centred_anchor(int64_t anchor) const {
    return Box::read(anchors.at(4 * anchor)).as(BoxFormat::kCenter);
  }

  Box unclipped(int64_t image, int64_t anchor) const {
    const double* o = offsets.at(offsets_of(image, anchor));
    const Quad a = centred_anchor(anchor);
    const Quad centred = {a[0] + (o[0] * variances[0] * a[2]), a[1] + (o[1] * variances[1] * a[3]),
                          a[2] * std::exp(o[2] * variances[2]),
                          a[3] * std::exp(o[3] * variances[3])};
    return Box::read(centred.data(), BoxFormat::kCenter);
  }

  Candidate decode(int64_t image, int64_t anchor) const {
    Scored best = {threshold, 0};
    for (int64_t i = 1; i < classes; ++i) {
      if (const double score = probs[prob_of(image, i, anchor)]; score > best.score)
        best = {score, i};
    }
    if (best.index == 0) return {{}, std::nan(""), -1};
    const Box box = unclipped(image, anchor);
    return {clip ? box.clipped() : box, best.score, static_cast<double>(best.index - 1)};
  }

  // Calls visitor(start of the output's row, anchor, candidate) for each of an image's survivors.
  template <auto kSuppress, class Visitor>
  void for_each_survivor(int64_t image, const Visitor& visitor) const {
    const Scratch<Candidate> candidates("candidates", count);
    const Scratch<Scored> order("order", count);
    for (int64_t i = 0; i < count; ++i) candidates[i] = decode(image, i);
    const int64_t kept = (suppression.*kSuppress)(candidates.data(), count, order.data());
    for (int64_t i = 0; i < kept; ++i)
      visitor(((image * count) + i) * kDetectionWidth, order[i].index, candidates[order[i].index]);
  }

  Source<double> probs;
  Source<double> offsets;
  Source<double> anchors;
  int64_t classes;
  int64_t count;
  double threshold;
  bool clip;
  std::span<const double> variances;
  Suppression suppression;
};

template <auto kSuppress>
void detect(const KernelArgs& args) {
  const Decoder decoder(args.inputs, args.params);
  const Sink<double> out(args.outputs[0]);
  std::fill_n(out.at(0), count_of(out), -1);
  parallel_each(out.shape[0], 64 * decoder.count, [&](int64_t image) {
    decoder.for_each_survivor<kSuppress>(
        image, [&](int64_t row, int64_t /*anchor*/, const Candidate& survivor) {
          out[row] = survivor.id;
          out[row + 1] = survivor.score;
          std::ranges::copy(survivor.box.corners, out.at(row + 2));
        });
  });
}

// The images all add to the anchors' gradient, so they run one after another.
void detections_backward(const Backward& args) {
  const Decoder decoder(args.inputs, args.params);
  const Source<double> grad(args.grads[0]);
  const std::array targets = {Sink<double>(args.targets[0]), Sink<double>(args.targets[1]),
                              Sink<double>(args.targets[2])};
  for (const Sink<double>& target : targets) {
    if (target.present) clear(target);
  }
  const auto add = [&](size_t input, int64_t index, double term) {
    if (targets[input].present) targets[input][index] += term;
  };
  for (int64_t image = 0; image < grad.shape[0]; ++image) {
    decoder.for_each_survivor<&Suppression::run>(image, [&](int64_t row, int64_t anchor,
                                                            const Candidate& survivor) {
      add(0, decoder.prob_of(image, static_cast<int64_t>(survivor.id) + 1, anchor), grad[row + 1]);
      const Box box = decoder.unclipped(image, anchor);
      Quad by_corners = {};
      for (size_t i = 0; i < 4; ++i)
        by_corners[i] = box.corners[i] == survivor.box.corners[i] ? grad.at(row + 2)[i] : 0;
      const Quad g = gradient_by(BoxFormat::kCenter, by_corners);
      const Quad a = decoder.centred_anchor(anchor);
      for (const size_t axis : {0U, 1U}) {
        const int64_t offset = decoder.offsets_of(image, anchor) + static_cast<int64_t>(axis);
        const double growth = std::exp(decoder.offsets[offset + 2] * decoder.variances[axis + 2]);
        add(1, offset, g[axis] * decoder.variances[axis] * a[axis + 2]);
        add(1, offset + 2, g[axis + 2] * decoder.variances[axis + 2] * a[axis + 2] * growth);
        const double by_side =
            (g[axis] * decoder.offsets[offset] * decoder.variances[axis]) + (g[axis + 2] * growth);
        add(2, (4 * anchor) + static_cast<int64_t>(axis), (g[axis] / 2) - by_side);
        add(2, (4 * anchor) + static_cast<int64_t>(axis) + 2, (g[axis] / 2) + by_side);
      }
    });
  }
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
            .kernel = in_slabs<detect<&Suppression::run>, /*kShared=*/2>,
            .gradient = gradient_from<in_slabs<detections_backward, /*kShared=*/2>>,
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
