#include "tensan/ops/detection/family.h"

namespace tensan {
namespace internal {
namespace {

struct Priors {
  Priors(const Shape& features, const Params& params)
      : height(features[2]),
        width(features[3]),
        sizes(expect_reals(params, "sizes", 0, 0)),
        ratios(expect_reals(params, "ratios", 0, 0)),
        steps(expect_reals(params, "steps", 2, -kInfinity<double>)),
        offsets(expect_reals(params, "offsets", 2, -kInfinity<double>)),
        clip(params.flag("clip")) {}

  int64_t per_cell() const { return std::ssize(sizes) + std::ssize(ratios) - 1; }

  // `side` is 0 for y and 1 for x.
  double centre(size_t side, int64_t cell) const {
    const double step =
        steps[side] > 0 ? steps[side] : 1 / static_cast<double>(side == 0 ? height : width);
    return (static_cast<double>(cell) + offsets[side]) * step;
  }

  Quad anchor(int64_t cell, double size, double ratio) const {
    const double aspect = static_cast<double>(height) / static_cast<double>(width);
    const Quad centred = {centre(1, cell % width), centre(0, cell / width),
                          size * aspect * std::sqrt(ratio), size / std::sqrt(ratio)};
    const Box box = Box::read(centred.data(), BoxFormat::kCenter);
    return (clip ? box.clipped() : box).corners;
  }

  int64_t height;
  int64_t width;
  std::span<const double> sizes;
  std::span<const double> ratios;
  std::span<const double> steps;
  std::span<const double> offsets;
  bool clip;
};

Specs infer_priors(InputSpecs inputs, const Params& params) {
  expect_rank(inputs[0], "features", 4, 4);
  const Priors priors(inputs[0].shape, params);
  for (const double step : priors.steps) {
    if (step <= 0 && step != -1) fail("expected each of steps to be above 0, or -1, got {}", step);
  }
  return {
      {inputs[0].dtype, {1, checked_multiply(priors.height * priors.width, priors.per_cell()), 4}}};
}

void priors_kernel(const KernelArgs& args) {
  const Priors priors(args.inputs[0].shape, args.params);
  const Elements results(args.outputs[0]);
  parallel_each(priors.height * priors.width, 16 * priors.per_cell(), [&](int64_t cell) {
    int64_t next = cell * priors.per_cell() * 4;
    const auto add = [&](double size, double ratio) {
      results.write(std::exchange(next, next + 4), 4, DType::kFloat64,
                    priors.anchor(cell, size, ratio).data());
    };
    for (const double size : priors.sizes) add(size, priors.ratios[0]);
    for (const double ratio : priors.ratios.subspan(1)) add(priors.sizes[0], ratio);
  });
}

void priors_reference(const KernelArgs& args) {
  const Priors priors(args.inputs[0].shape, args.params);
  for (int64_t i = 0; i < count_of(args.outputs[0]); ++i) {
    const auto kind = static_cast<size_t>(i / 4 % priors.per_cell());
    const bool by_size = kind < priors.sizes.size();
    const Quad anchor = priors.anchor(i / 4 / priors.per_cell(), priors.sizes[by_size ? kind : 0],
                                      priors.ratios[by_size ? 0 : kind + 1 - priors.sizes.size()]);
    put(args.outputs[0], i, anchor[static_cast<size_t>(i % 4)]);
  }
}

Sample sample_priors(Sampler& sampler, DType dtype) {
  const int64_t height = sampler.size() > 0 ? (sampler.size() / 800) + 1 : sampler.extent(5);
  return {{sampler.tensor(
              dtype, {sampler.extent(2), 1, height, sampler.size() > 0 ? 50 : sampler.extent(5)})},
          {{"sizes", sampler.values(sampler.between(1, 3), 0.1, 0.9)},
           {"ratios", sampler.values(sampler.between(1, 3), 0.5, 2)},
           {"clip", sampler.coin()},
           {"steps", std::vector<double>{sampler.coin() ? 0.25 : -1, sampler.coin() ? 0.125 : -1}},
           {"offsets", sampler.values(2, 0, 1)}}};
}

}  // namespace

void add_multibox_prior(OpList& list) {
  const PriorOptions defaults;
  list.add({.name = "multibox_prior",
            .summary = "Anchor boxes for each cell of a feature map",
            .inputs = {{.name = "features", .differentiable = false}},
            .outputs = {"anchors"},
            .params = {ParamSpec::list("sizes", defaults.sizes[0]),
                       ParamSpec::list("ratios", defaults.ratios[0]),
                       {"clip", defaults.clip},
                       {"steps", reals_of(defaults.steps)},
                       {"offsets", reals_of(defaults.offsets)}},
            .dtypes = kFloatDTypes,
            .infer = infer_priors,
            .kernel = priors_kernel,
            .reference = priors_reference,
            .sample = sample_priors,
            .accuracy = Accuracy::kExact});
}

}  // namespace internal

Tensor multibox_prior(const Tensor& features, const PriorOptions& options) {
  return internal::call_op("multibox_prior", {features},
                           {{"sizes", options.sizes},
                            {"ratios", options.ratios},
                            {"clip", options.clip},
                            {"steps", internal::reals_of(options.steps)},
                            {"offsets", internal::reals_of(options.offsets)}});
}

}  // namespace tensan
