#include <algorithm>

#include "tensan/diag/fail.h"
#include "tensan/engine/parallel_for.h"
#include "tensan/ops/builtin.h"
#include "tensan/ops/call.h"
#include "tensan/ops/detection/detection.h"
#include "tensan/ops/kernel_support.h"
#include "tensan/ops/registry.h"
#include "tensan/ops/sampler.h"
#include "tensan/tensor/workspace.h"

namespace tensan {
namespace internal {
namespace {

// Up to here the dtype holds every integer.
int64_t largest_exact_index(DType dtype) {
  if (dtype == DType::kFloat16) return int64_t{1} << 11;
  return int64_t{1} << (dtype == DType::kFloat32 ? 24 : 53);
}

std::vector<TensorSpec> infer(std::span<const TensorSpec> inputs, const Params& params) {
  const auto& [dtype, shape] = inputs[0];
  if (shape.rank() < 2)
    fail("expected scores to have at least 2 axes, got shape {}", to_string(shape));
  if (params.integer("topk") < -1) {
    fail("expected topk to be a count, or -1 for no limit, got {}", params.integer("topk"));
  }
  if (shape.element_count() > 0 &&
      std::max(shape[-2], shape[-1]) - 1 > largest_exact_index(dtype)) {
    fail("{} cannot hold indices above {}, but scores has shape {}", to_string(dtype),
         largest_exact_index(dtype), to_string(shape));
  }
  return {{dtype, shape.drop_last(1)}, {dtype, shape.drop_last(2).append({shape[-1]})}};
}

// Rounded as the scores were, so that a score of 0.1 does not beat a threshold of 0.1. One that is
// too small for T still separates zero from the rest.
template <class T>
double rounded_threshold(double threshold) {
  const auto rounded = static_cast<double>(static_cast<T>(threshold));
  return rounded == 0 ? threshold : rounded;
}

// The arguments, with scores turned into merits: higher is better, whatever `is_ascend` says.
template <class T>
struct Problem {
  explicit Problem(const KernelArgs& args)
      : scores(args.inputs[0].elements<T>()),
        row_matches(args.outputs[0].elements<T>()),
        column_matches(args.outputs[1].elements<T>()),
        rows(args.inputs[0].shape[-2]),
        columns(args.inputs[0].shape[-1]),
        batches(scores.empty() ? 0 : std::ssize(scores) / (rows * columns)),
        sign(args.params.flag("is_ascend") ? -1 : 1),
        least_merit(sign * rounded_threshold<T>(args.params.real("threshold"))),
        most_pairs(args.params.integer("topk") < 0 ? rows : args.params.integer("topk")) {}

  double merit(int64_t batch, int64_t cell) const {
    return sign * static_cast<double>(at(scores, (batch * rows * columns) + cell));
  }

  void clear() const {
    std::ranges::fill(row_matches, static_cast<T>(-1.0));
    std::ranges::fill(column_matches, static_cast<T>(-1.0));
  }

  void match(int64_t batch, int64_t cell) const {
    const int64_t row = cell / columns;
    const int64_t column = cell % columns;
    at(row_matches, (batch * rows) + row) = static_cast<T>(static_cast<double>(column));
    at(column_matches, (batch * columns) + column) = static_cast<T>(static_cast<double>(row));
  }

  std::span<const T> scores;
  std::span<T> row_matches;
  std::span<T> column_matches;
  int64_t rows;
  int64_t columns;
  int64_t batches;
  double sign;
  double least_merit;  // Exclusive. NaN is never above it.
  int64_t most_pairs;
};

struct Candidate {
  double merit;
  int64_t cell;

  bool operator<(const Candidate& other) const {
    return merit != other.merit ? merit > other.merit : cell < other.cell;
  }
};

template <class T>
void match_batches(const Problem<T>& problem, int64_t first, int64_t last) {
  const int64_t cells = problem.rows * problem.columns;
  WorkspaceLayout layout;
  const auto candidates_slice = layout.add<Candidate>("candidates", cells);
  const auto rows_slice = layout.add<bool>("row_taken", problem.rows);
  const auto columns_slice = layout.add<bool>("column_taken", problem.columns);
  const Workspace workspace(layout);
  const std::span<Candidate> candidates = workspace[candidates_slice];
  const std::span<bool> row_taken = workspace[rows_slice];
  const std::span<bool> column_taken = workspace[columns_slice];

  for (int64_t batch = first; batch < last; ++batch) {
    auto end = candidates.begin();
    for (int64_t cell = 0; cell < cells; ++cell) {
      const double merit = problem.merit(batch, cell);
      if (merit > problem.least_merit) *end++ = {merit, cell};
    }
    std::sort(candidates.begin(), end);

    std::ranges::fill(row_taken, false);
    std::ranges::fill(column_taken, false);
    int64_t remaining = std::min({problem.most_pairs, problem.rows, problem.columns});
    for (auto each = candidates.begin(); each != end && remaining > 0; ++each) {
      bool& row = at(row_taken, each->cell / problem.columns);
      bool& column = at(column_taken, each->cell % problem.columns);
      if (row || column) continue;
      row = column = true;
      problem.match(batch, each->cell);
      --remaining;
    }
  }
}

void kernel(const KernelArgs& args) {
  visit<kFloatDTypes>(args.inputs[0].dtype, [&]<class T> {
    const Problem<T> problem(args);
    problem.clear();
    constexpr int64_t kSortingCost = 16;
    tensan::parallel_for(0, problem.batches,
                         grain_for(problem.rows * problem.columns) / kSortingCost + 1,
                         [&](int64_t first, int64_t last) { match_batches(problem, first, last); });
  });
}

// Searches the whole matrix for each pair.
template <class T>
void reference_batch(const Problem<T>& problem, int64_t batch) {
  const auto rows = block(problem.row_matches, batch, problem.rows);
  const auto columns = block(problem.column_matches, batch, problem.columns);
  for (int64_t pair = 0; pair < problem.most_pairs; ++pair) {
    std::optional<int64_t> best;
    double best_merit = problem.least_merit;
    for (int64_t cell = 0; cell < problem.rows * problem.columns; ++cell) {
      if (problem.merit(batch, cell) > best_merit && at(rows, cell / problem.columns) < 0 &&
          at(columns, cell % problem.columns) < 0) {
        best = cell;
        best_merit = problem.merit(batch, cell);
      }
    }
    if (!best) return;
    problem.match(batch, *best);
  }
}

void reference(const KernelArgs& args) {
  visit<kFloatDTypes>(args.inputs[0].dtype, [&]<class T> {
    const Problem<T> problem(args);
    problem.clear();
    for (int64_t batch = 0; batch < problem.batches; ++batch) reference_batch(problem, batch);
  });
}

Sample sample(Sampler& sampler, DType dtype) {
  const Shape shape =
      sampler.rarely(128)  // Enough for several chunks.
          ? Shape{200, 4, 5}
          : sampler.shape(2, 2).append({sampler.between(0, 7), sampler.between(0, 7)});
  return {{sampler.tensor(dtype, shape)},
          {{"threshold", static_cast<double>(sampler.between(-3, 3)) / 2},
           {"is_ascend", sampler.coin()},
           {"topk", sampler.between(-1, 6)}}};
}

}  // namespace

OpRecord bipartite_matching_record() {
  return {.name = "bipartite_matching",
          .summary = "Greedy one-to-one matching of rows to columns, best score first",
          .inputs = {{"scores"}},
          .outputs = {"row_matches", "column_matches"},
          .params = {{.name = "threshold", .default_value = 0.0, .required = true},
                     {"is_ascend", false},
                     {"topk", -1}},
          .dtypes = kFloatDTypes,
          .infer = infer,
          .kernel = kernel,
          .reference = reference,
          .sample = sample};
}

}  // namespace internal

Matching bipartite_matching(const Tensor& scores, double threshold, bool is_ascend, int64_t topk) {
  const std::vector<Tensor> outputs =
      OpCall(find_op("bipartite_matching"), {scores},
             {{"threshold", threshold}, {"is_ascend", is_ascend}, {"topk", topk}})
          .run();
  return {outputs[0], outputs[1]};
}

}  // namespace tensan
