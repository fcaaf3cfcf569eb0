#include "tensan/ops/detection/family.h"

namespace tensan::internal {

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

// Takes the best one left, and strikes out those that it suppresses.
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
