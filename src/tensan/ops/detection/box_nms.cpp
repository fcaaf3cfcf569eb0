#include "tensan/ops/detection/family.h"

namespace tensan {
namespace internal {
namespace {

Specs infer_nms(InputSpecs inputs, const Params& params) {
  expect_rank(inputs[0], "data", 2);
  expect_limit(params, "topk");
  expect_no_nan(params);
  const int64_t width = inputs[0].shape[-1];
  const auto expect_column = [&](const char* name, int64_t least, int64_t count) {
    if (expect_at_least(params, name, least) <= width - count) return;
    fail("expected {} to leave {} of the {} columns of data, got {}", name, count, width,
         params.integer(name));
  };
  expect_column("coord_start", 0, 4);
  expect_column("score_index", 0, 1);
  expect_column("id_index", -1, 1);
  return {inputs[0]};
}

struct Nms {
  Nms(const InputView& input, const Params& params)
      : data(input),
        rows(data.shape[-2]),
        width(data.shape[-1]),
        coord_start(params.integer("coord_start")),
        score_index(params.integer("score_index")),
        id_index(params.integer("id_index")),
        background_id(params.real("background_id")),
        valid_thresh(rounded_threshold(params.real("valid_thresh"), input.dtype)),
        in_format(format_of(params, "in_format")),
        out_format(format_of(params, "out_format")),
        suppression{params.real("overlap_thresh"), expect_limit(params, "topk"),
                    params.flag("force_suppress")} {}

  Candidate candidate(const double* row) const {
    const bool valid =
        row[score_index] > valid_thresh && (id_index < 0 || row[id_index] != background_id);
    return {Box::read(row + coord_start, in_format), valid ? row[score_index] : std::nan(""),
            id_index < 0 ? 0 : row[id_index]};
  }

  // Calls visitor(start of the input's row, start of the output's) for each survivor.
  template <class Visitor>
  void for_each_survivor(bool plainly, const Visitor& visitor) const {
    parallel_each(count_of(data) / (rows * width), 64 * rows, [&](int64_t batch) {
      const Scratch<Candidate> candidates("candidates", rows);
      const Scratch<Scored> order("order", rows);
      const auto start = [&](int64_t row) { return ((batch * rows) + row) * width; };
      for (int64_t i = 0; i < rows; ++i) candidates[i] = candidate(data.at(start(i)));
      const int64_t kept = (suppression.*(plainly ? &Suppression::run_plainly : &Suppression::run))(
          candidates.data(), rows, order.data());
      for (int64_t i = 0; i < kept; ++i) visitor(start(order[i].index), start(i));
    });
  }

  Source<double> data;
  int64_t rows;
  int64_t width;
  int64_t coord_start;
  int64_t score_index;
  int64_t id_index;
  double background_id;
  double valid_thresh;
  BoxFormat in_format;
  BoxFormat out_format;
  Suppression suppression;
};

template <bool kPlainly>
void suppress_rows(const KernelArgs& args) {
  const Nms nms(args.inputs[0], args.params);
  const Sink<double> out(args.outputs[0]);
  std::fill_n(out.at(0), count_of(out), -1);
  nms.for_each_survivor(kPlainly, [&](int64_t from, int64_t to) {
    std::copy_n(nms.data.at(from), nms.width, out.at(to));
    if (nms.in_format == nms.out_format) return;
    double* box = out.at(to + nms.coord_start);
    std::ranges::copy(Box::read(box, nms.in_format).as(nms.out_format), box);
  });
}

void nms_backward(const Backward& args) {
  const Nms nms(args.inputs[0], args.params);
  const Source<double> grad(args.grads[0]);
  const Sink<double> target(args.targets[0]);
  clear(target);
  nms.for_each_survivor(/*plainly=*/false, [&](int64_t from, int64_t to) {
    std::copy_n(grad.at(to), nms.width, target.at(from));
    if (nms.in_format == nms.out_format) return;
    double* g = target.at(from + nms.coord_start);
    const Quad by_corners =
        nms.out_format == BoxFormat::kCorner
            ? Quad{g[0], g[1], g[2], g[3]}
            : Quad{(g[0] / 2) - g[2], (g[1] / 2) - g[3], (g[0] / 2) + g[2], (g[1] / 2) + g[3]};
    std::ranges::copy(gradient_by(nms.in_format, by_corners), g);
  });
}

Sample sample_nms(Sampler& sampler, DType dtype) {
  const BoxFormat format = sampler.coin() ? BoxFormat::kCenter : BoxFormat::kCorner;
  const Shape rows = sampler.size() > 0 ? Shape{(sampler.size() / 1000) + 1, 30}
                                        : sampler.small_shape(2, 2).append({sampler.extent(12)});
  const int64_t coord_start = sampler.between(2, 3);
  const std::vector<double> boxes = sample_boxes(sampler, rows.element_count(), format);
  const std::vector<double> others = sampler.values(2 * rows.element_count(), -0.5, 1.5);
  std::vector<double> data;
  for (size_t i = 0; i < others.size() / 2; ++i) {
    data.insert(data.end(), {std::floor(others[2 * i]), others[(2 * i) + 1]});
    if (coord_start == 3) data.push_back(7);
    data.insert(data.end(), &boxes[4 * i], &boxes[4 * i] + 4);
  }
  return {{sampler.tensor_of(dtype, rows.append({coord_start + 4}), data)},
          {{"overlap_thresh", sampler.coin() ? 0.125 : 0.5},
           {"topk", sampler.between(-1, 9)},
           {"coord_start", coord_start},
           {"id_index", sampler.between(-1, 0)},
           {"background_id", sampler.between(-1, 0)},
           {"force_suppress", sampler.coin()},
           {"in_format", format_name(format)},
           {"out_format", sampler.coin() ? "center" : "corner"}}};
}

}  // namespace

void add_box_nms(OpList& list) {
  const NmsOptions defaults;
  list.add({.name = "box_nms",
            .summary = "The rows that survive non-maximum suppression, best first, then rows of -1",
            .inputs = {{"data"}},
            .params = {{"overlap_thresh", defaults.overlap_thresh},
                       {"valid_thresh", defaults.valid_thresh},
                       {"topk", defaults.topk},
                       {"coord_start", defaults.coord_start},
                       {"score_index", defaults.score_index},
                       {"id_index", defaults.id_index},
                       {"background_id", defaults.background_id},
                       {"force_suppress", defaults.force_suppress},
                       format_param("in_format"),
                       format_param("out_format")},
            .dtypes = kFloatDTypes,
            .infer = infer_nms,
            .kernel = in_slabs<suppress_rows<false>>,
            .gradient = gradient_from<in_slabs<nms_backward>>,
            .reference = suppress_rows<true>,
            .sample = sample_nms,
            .accuracy = Accuracy::kExact});
}

}  // namespace internal

Tensor box_nms(const Tensor& data, const NmsOptions& options) {
  return internal::call_op("box_nms", {data},
                           {{"overlap_thresh", options.overlap_thresh},
                            {"valid_thresh", options.valid_thresh},
                            {"topk", options.topk},
                            {"coord_start", options.coord_start},
                            {"score_index", options.score_index},
                            {"id_index", options.id_index},
                            {"background_id", options.background_id},
                            {"force_suppress", options.force_suppress},
                            {"in_format", internal::format_name(options.in_format)},
                            {"out_format", internal::format_name(options.out_format)}});
}

}  // namespace tensan
