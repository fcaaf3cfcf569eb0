#include "tensan/ops/detection/family.h"

namespace tensan {
namespace internal {
namespace {

// The dtype represents every integer up to this exactly.
int64_t largest_exact_index(DType dtype) {
  if (dtype == DType::kFloat16) return int64_t{1} << 11;
  return int64_t{1} << (dtype == DType::kFloat32 ? 24 : 53);
}

Specs infer_matching(InputSpecs inputs, const Params& params) {
  const DType dtype = inputs[0].dtype;
  const Shape& shape = inputs[0].shape;
  expect_rank(inputs[0], "scores", 2);
  expect_limit(params, "topk");
  expect_no_nan(params);
  if (shape.element_count() > 0 &&
      std::max(shape[-2], shape[-1]) - 1 > largest_exact_index(dtype)) {
    fail("{} cannot hold indices above {}, but scores has shape {}", to_string(dtype),
         largest_exact_index(dtype), to_string(shape));
  }
  return {{dtype, shape.drop_last(1)}, {dtype, shape.drop_last(2).append({shape[-1]})}};
}

// The arguments, with scores turned into merits: higher is better, whatever `is_ascend` says.
struct MatchingProblem {
  explicit MatchingProblem(const KernelArgs& args)
      : scores(args.inputs[0]),
        row_matches(args.outputs[0]),
        column_matches(args.outputs[1]),
        rows(scores.shape[-2]),
        columns(scores.shape[-1]),
        batches(count_of(scores) == 0 ? 0 : count_of(scores) / (rows * columns)),
        sign(args.params.flag("is_ascend") ? -1 : 1),
        least_merit(sign * rounded_threshold(args.params.real("threshold"), args.inputs[0].dtype)),
        most_pairs(expect_limit(args.params, "topk")) {
    std::fill_n(row_matches.at(0), count_of(row_matches), -1);
    std::fill_n(column_matches.at(0), count_of(column_matches), -1);
  }

  double merit(int64_t batch, int64_t cell) const {
    return sign * scores[(batch * rows * columns) + cell];
  }

  void match(int64_t batch, int64_t cell) const {
    row_matches[(batch * rows) + (cell / columns)] = cell % columns;
    column_matches[(batch * columns) + (cell % columns)] = cell / columns;
  }

  Source<double> scores;
  Sink<int64_t> row_matches;
  Sink<int64_t> column_matches;
  int64_t rows;
  int64_t columns;
  int64_t batches;
  double sign;
  double least_merit;  // Exclusive. NaN is never above it.
  int64_t most_pairs;
};

void matching_kernel(const KernelArgs& args) {
  const MatchingProblem p(args);
  const int64_t cells = p.rows * p.columns;
  constexpr int64_t kSortingCost = 16;
  tensan::parallel_for(
      0, p.batches, (grain_for(cells) / kSortingCost) + 1, [&](int64_t first, int64_t last) {
        const Scratch<Scored> pairs("candidates", cells);
        for (int64_t batch = first; batch < last; ++batch) {
          int64_t count = 0;
          for (int64_t cell = 0; cell < cells; ++cell) {
            if (p.merit(batch, cell) > p.least_merit) pairs[count++] = {p.merit(batch, cell), cell};
          }
          count = match_greedily(pairs.data(), count, p.rows, p.columns, p.most_pairs);
          for (int64_t i = 0; i < count; ++i) p.match(batch, pairs[i].index);
        }
      });
}

void matching_reference(const KernelArgs& args) {
  const MatchingProblem p(args);
  for (int64_t batch = 0; batch < p.batches; ++batch) {
    std::vector<double> merits;
    for (int64_t cell = 0; cell < p.rows * p.columns; ++cell)
      merits.push_back(p.merit(batch, cell));
    for (const int64_t cell : match_plainly(merits, p.columns, p.least_merit, p.most_pairs))
      p.match(batch, cell);
  }
}

Sample sample_matching(Sampler& sampler, DType dtype) {
  const Shape batch =
      sampler.size() > 0 ? Shape{(sampler.size() / 100) + 1} : sampler.small_shape(2, 2);
  return {{sampler.tensor(dtype, batch.append({sampler.extent(7), sampler.extent(7)}),
                          Specials::kNonFinite)},
          {{"threshold", static_cast<double>(sampler.between(-3, 3)) / 2},
           {"is_ascend", sampler.coin()},
           {"topk", sampler.between(-1, 6)}}};
}

}  // namespace

void add_bipartite_matching(OpList& list) {
  list.add({.name = "bipartite_matching",
            .summary = "Greedy one-to-one matching of rows to columns, best score first",
            .inputs = {{.name = "scores", .differentiable = false}},
            .outputs = {"row_matches", "column_matches"},
            .params = {ParamSpec::required("threshold", ParamType::kReal),
                       {"is_ascend", false},
                       {"topk", -1}},
            .dtypes = kFloatDTypes,
            .infer = infer_matching,
            .kernel = in_slabs<matching_kernel>,
            .reference = matching_reference,
            .sample = sample_matching,
            .accuracy = Accuracy::kExact});
}

}  // namespace internal

Matching bipartite_matching(const Tensor& scores, double threshold, bool is_ascend, Integer topk) {
  const std::vector<Tensor> outputs =
      internal::call_for_all("bipartite_matching", {scores},
                             {{"threshold", threshold}, {"is_ascend", is_ascend}, {"topk", topk}});
  return {outputs[0], outputs[1]};
}

}  // namespace tensan
