#include "tensan/ops/detection/family.h"

#include <functional>

#include "tensan/ops/support/slabs.h"

namespace tensan::internal {
namespace {

template <class View>
std::vector<View> slabs_of(std::span<const View> views, Interval slab,
                           size_t shared = kNoneShared) {
  std::vector<View> slabs;
  for (const View& view : views)
    slabs.push_back(slabs.size() == shared ? view : slab_of(view, slab));
  return slabs;
}

const InputView& largest_batched(std::span<const InputView> inputs, size_t shared) {
  const InputView* largest = &inputs[shared == 0 ? 1 : 0];
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (i != shared && count_of(inputs[i]) > count_of(*largest)) largest = &inputs[i];
  }
  return *largest;
}

// The slabs run one after another, so that the shared input's gradient is always summed in
// the same order.
void sum_over_slabs(void (*kernel)(const Backward&), const Backward& args, size_t shared) {
  const InputView& input = largest_batched(args.inputs, shared);
  const int64_t length = slab_length(input, args.outputs[0], DType::kFloat64);
  const Sink<double> total(args.targets[shared]);
  const Temporary part("part", DType::kFloat64, total.shape);
  const std::span<const double> terms = part.elements<double>();
  clear(total);
  for (int64_t first = 0; first < input.shape[0]; first += length) {
    const Interval slab = {first, std::min(input.shape[0], first + length)};
    std::vector<OutputView> targets = slabs_of(args.targets, slab, shared);
    targets[shared] = part;
    kernel({slabs_of(args.inputs, slab, shared), slabs_of(args.outputs, slab),
            slabs_of(args.grads, slab), targets, args.params});
    std::transform(terms.begin(), terms.end(), total.at(0), total.at(0), std::plus());
  }
}

}  // namespace

void run_in_slabs(void (*kernel)(const KernelArgs&), const KernelArgs& args, size_t shared) {
  const InputView& input = largest_batched(args.inputs, shared);
  if (args.inputs[0].shape.rank() < 3 || count_of(input) == 0) return kernel(args);
  for_each_slab(input, args.outputs[0], DType::kFloat64, [&](Interval slab) {
    kernel({slabs_of(args.inputs, slab, shared), slabs_of(args.outputs, slab), args.params});
  });
}

void run_in_slabs(void (*kernel)(const Backward&), const Backward& args, size_t shared) {
  if (args.inputs[0].shape.rank() < 3) return kernel(args);
  if (shared != kNoneShared && args.targets[shared].present)
    return sum_over_slabs(kernel, args, shared);
  for_each_slab(
      largest_batched(args.inputs, shared), args.outputs[0], DType::kFloat64, [&](Interval slab) {
        kernel({slabs_of(args.inputs, slab, shared), slabs_of(args.outputs, slab),
                slabs_of(args.grads, slab), slabs_of(args.targets, slab, shared), args.params});
      });
}

Box Box::read(const double* values, BoxFormat format) {
  const double* v = values;
  if (format == BoxFormat::kCorner) return {{v[0], v[1], v[2], v[3]}};
  return {{v[0] - (v[2] / 2), v[1] - (v[3] / 2), v[0] + (v[2] / 2), v[1] + (v[3] / 2)}};
}

Quad Box::as(BoxFormat format) const {
  const Quad& c = corners;
  if (format == BoxFormat::kCorner) return c;
  return {(c[0] + c[2]) / 2, (c[1] + c[3]) / 2, c[2] - c[0], c[3] - c[1]};
}

Box Box::clipped() const {
  Box result = *this;
  for (double& corner : result.corners) corner = std::clamp(corner, 0.0, 1.0);
  return result;
}

Quad gradient_by(BoxFormat format, const Quad& by_corners) {
  const Quad& g = by_corners;
  if (format == BoxFormat::kCorner) return g;
  return {g[0] + g[2], g[1] + g[3], (g[2] - g[0]) / 2, (g[3] - g[1]) / 2};
}

void expect_no_nan(const Params& params) {
  for (const auto& [name, value] : params.all()) {
    if (value.type() == ParamType::kReal && is_nan(params.real(name)))
      fail("expected {} to be a number, got NaN", name);
  }
}

int64_t expect_limit(const Params& params, std::string_view name) {
  const int64_t limit = params.integer(name);
  if (limit < -1) fail("expected {} to be a count, or -1 for no limit, got {}", name, limit);
  return limit < 0 ? INT64_MAX : limit;
}

std::span<const double> expect_reals(const Params& params, std::string_view name, size_t count,
                                     double bound) {
  const std::span<const double> values = params.reals(name);
  bool valid = count > 0 ? values.size() == count : !values.empty();
  for (const double value : values) valid = valid && value > bound && std::isfinite(value);
  if (!valid) {
    fail("expected {} to be {} finite numbers{}, got ({})", name,
         count > 0 ? std::to_string(count) : "one or more",
         std::isinf(bound) ? "" : fmt::format(" above {}", bound), to_string(params[name]));
  }
  return values;
}

void sort_best_first(Scored* items, int64_t count) { std::sort(items, items + count); }

int64_t match_greedily(Scored* pairs, int64_t count, int64_t rows, int64_t columns,
                       int64_t most_pairs) {
  WorkspaceLayout layout;
  const auto rows_slice = layout.add<bool>("row_taken", rows);
  const auto columns_slice = layout.add<bool>("column_taken", columns);
  const Workspace workspace(layout);
  bool* row_taken = workspace[rows_slice].data();
  bool* column_taken = workspace[columns_slice].data();
  std::fill_n(row_taken, rows, false);
  std::fill_n(column_taken, columns, false);

  sort_best_first(pairs, count);
  most_pairs = std::min({most_pairs, rows, columns});
  int64_t taken = 0;
  for (int64_t i = 0; i < count && taken < most_pairs; ++i) {
    bool& row = row_taken[pairs[i].index / columns];
    bool& column = column_taken[pairs[i].index % columns];
    if (row || column) continue;
    row = column = true;
    pairs[taken++] = pairs[i];
  }
  return taken;
}

std::vector<int64_t> match_plainly(const std::vector<double>& scores, int64_t columns,
                                   double threshold, int64_t most_pairs) {
  std::vector<int64_t> taken;
  while (std::ssize(taken) < most_pairs) {
    Scored best = {threshold, -1};
    for (int64_t cell = 0; cell < std::ssize(scores); ++cell) {
      const double score = scores[static_cast<size_t>(cell)];
      const auto clashes = [&](int64_t other) {
        return other / columns == cell / columns || other % columns == cell % columns;
      };
      if (score > best.score && std::ranges::none_of(taken, clashes)) best = {score, cell};
    }
    if (best.index < 0) break;
    taken.push_back(best.index);
  }
  return taken;
}

int64_t Suppression::run(const Candidate* candidates, int64_t count, Scored* order) const {
  int64_t valid = 0;
  for (int64_t i = 0; i < count; ++i) {
    if (!is_nan(candidates[i].score)) order[valid++] = {candidates[i].score, i};
  }
  sort_best_first(order, valid);
  int64_t kept = 0;
  for (int64_t i = 0; i < std::min(valid, topk); ++i) {
    const Candidate& next = candidates[order[i].index];
    const auto suppresses = [&](const Scored& survivor) {
      const Candidate& earlier = candidates[survivor.index];
      return (across_ids || earlier.id == next.id) && iou(earlier.box, next.box) > overlap;
    };
    if (std::none_of(order, order + kept, suppresses)) order[kept++] = order[i];
  }
  return kept;
}

// Repeatedly takes the best remaining candidate, and strikes out those that it suppresses.
int64_t Suppression::run_plainly(const Candidate* candidates, int64_t count, Scored* order) const {
  std::vector<Candidate> left(candidates, candidates + count);
  std::vector<bool> struck(left.size());
  int64_t kept = 0;
  for (int64_t round = 0; round < std::min(count, topk); ++round) {
    size_t best = 0;
    for (size_t i = 0; i < left.size(); ++i) {
      if (left[i].score > left[best].score || is_nan(left[best].score)) best = i;
    }
    if (is_nan(std::exchange(left[best].score, std::nan("")))) break;
    if (struck[best]) continue;
    order[kept++] = {0, static_cast<int64_t>(best)};
    for (size_t i = 0; i < left.size(); ++i) {
      if ((across_ids || left[i].id == left[best].id) && iou(left[best].box, left[i].box) > overlap)
        struck[i] = true;
    }
  }
  return kept;
}

std::vector<double> sample_boxes(Sampler& sampler, int64_t count, BoxFormat format) {
  std::vector<double> values = sampler.values(4 * count, 0, 0.5);
  for (size_t i = 0; i < values.size(); i += 4) {
    const Box box = {
        {values[i], values[i + 1], values[i] + values[i + 2], values[i + 1] + values[i + 3]}};
    std::ranges::copy(box.as(format), &values[i]);
  }
  return values;
}

void add_detection_ops(OpList& list) {
  add_box_iou(list);
  add_box_nms(list);
  add_bipartite_matching(list);
  add_multibox_prior(list);
  add_multibox_target(list);
  add_multibox_detection(list);
}

}  // namespace tensan::internal
