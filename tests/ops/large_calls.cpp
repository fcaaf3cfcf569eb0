#include "tests/ops/large_calls.h"

#include <algorithm>
#include <numeric>

#include "tensan/base/random.h"
#include "tensan/base/text/text.h"
#include "tensan/ops/dispatch.h"

namespace tensan::test {
namespace {

using Integers = std::vector<int64_t>;

struct LargeCallRow {
  std::string_view names;
  std::vector<LargeCall> calls;
};

std::vector<LargeCallRow> large_call_table(int64_t n) {
  const int64_t all = n * n;
  const LargeInput square = {{n, n}};
  const LargeInput line = {{all}};
  const LargeInput pairs = {{all / 2, 2}};
  const LargeInput row = {{n}};
  const LargeInput images = {{all / 4096, 4, 32, 32}};
  const LargeInput matrices = {{all / 256, 16, 16}, 0, /*is_dominant=*/true};
  const LargeInput anchors = {{1, 16, 4}};
  const auto axis = [](const ParamValue& value) { return Params{{"axis", value}}; };
  const std::vector<LargeCall> along = {{{line}, axis(0)}, {{square}, axis(0)}, {{pairs}, axis(1)}};
  std::vector<LargeCall> reductions = along;
  reductions.push_back({{{{n / 2, n, 2}}}, axis(Integers{0, 2})});
  return {
      {"negative abs sign square sqrt reciprocal exp log sin cos tanh erf floor ceil sigmoid relu "
       "conj gelu transpose tril triu nonzero",
       {{{square}}}},
      {"cast", {{{square}, {{"dtype", "float64"}}}}},
      {"add subtract multiply divide maximum minimum equal less greater power smooth_l1_loss",
       {{{square, row}}}},
      {"where clip", {{{square, row, {{n, 1}}}}}},
      {"sum mean prod max min argmax argmin var logsumexp", reductions},
      {"cumsum softmax log_softmax", along},
      {"reshape", {{{square}, {{"shape", -1}}}}},
      {"broadcast_to", {{{{{n / 2, n}}}, {{"shape", Integers{2, n / 2, n}}}}}},
      {"tile", {{{{{n / 2, n}}}, {{"reps", 2}}}}},
      {"slice", {{{square}, {{"axis", 1}, {"start", 3}, {"step", 7}}}}},
      {"concatenate", {{{square, {{n, 2}}}, axis(1)}, {{square, row}, axis({})}}},
      {"split", {{{square}, {{"indices_or_sections", 2}, {"axis", 1}}}}},
      {"pad",
       {{{square}, {{"pad_width", 2}}}, {{square}, {{"pad_width", 2}, {"mode", "reflect"}}, 1}}},
      {"take", {{{square, {{n}, n}}, axis(0), 1}, {{square, {{all}, all}}, {}, 1}}},
      {"take_along_axis", {{{square, {{n, n}, n}}, axis(1), 1}}},
      {"index_add", {{{square, {{n}, n}, square}, {}, 1}}},
      {"index_copy", {{{square, {{n}, n}, square}, {}, 1}, {{line, {{n}, all}, row}, {}, 1}}},
      {"one_hot", {{{{{all / 2}, 2}}}}},
      {"sort argsort", {{{square}, axis(0)}, {{square}, axis({}), 16}}},
      {"topk", {{{square}, {{"k", 3}, {"axis", 0}}}, {{line}, {{"k", 3}}}}},
      {"linear", {{{square, {{3, n}}, {{3}}}}, {{{{3, n}}, square, row}}}},
      {"matmul", {{{square, {{n, 2}}}}, {{line, line}}, {{{{1, n / 8, n / 8}}, {{n, n / 8, 1}}}}}},
      {"conv2d", {{{images, {{2, 4, 2, 2}}, {{2}}}}}},
      {"max_pool2d avg_pool2d",
       {{{images}, {{"kernel_size", 2}}}, {{{{1, all / 1024, 32, 32}}}, {{"kernel_size", 2}}}}},
      {"batch_norm", {{{{{2, 4, all / 8}}, {{4}}, {{4}}, {{4}}}, {{"training", true}}}}},
      {"layer_norm", {{{square, row, row}}, {{line, line, line}}}},
      {"cross_entropy",
       {{{square, square}}, {{{{all / 2, 2}}, {{all / 2}, 2}}}, {{{{1, all}}, {{1}, all}}}}},
      {"box_iou", {{{{{n, 4}}, {{n, 4}}}}}},
      {"box_nms", {{{{{all / 96, 16, 6}}}}}},
      {"bipartite_matching", {{{{{all / 256, 16, 16}}}, {{"threshold", 0.9}}}}},
      {"multibox_prior", {{{{{1, 4, n / 2, n / 2}}}}}},
      {"multibox_target", {{{anchors, {{all / 256, 2, 5}}, {{all / 256, 16, 16}}}}}},
      {"multibox_detection", {{{{{all / 256, 16, 16}}, {{all / 256, 64}}, anchors}}}},
      {"svd qr cholesky lu det slogdet eigh eig inv", {{{matrices}, {}, 12}}},
      {"solve solve_triangular", {{{matrices, {{all / 256, 16, 2}}}, {}, 12}}},
      {"pinv", {{{matrices}, {}, 48}}},
      {"lstsq", {{{matrices, {{all / 256, 16, 2}}}, {}, 48}}},
  };
}

// The pattern's length is a prime, so that it does not repeat in step with the rows.
Tensor repeated_pattern(DType dtype, const Shape& shape, double least, double step,
                        int64_t levels) {
  constexpr int64_t kPeriod = 4099;
  internal::Random random(static_cast<uint64_t>(shape.element_count()));
  std::vector<double> values(kPeriod);
  for (double& value : values)
    value = least + (step * static_cast<double>(random.below(static_cast<uint64_t>(levels))));
  const int64_t count = shape.element_count();
  return tile(cast(Tensor::from({kPeriod}, values), dtype), (count / kPeriod) + 1)
      .slice(0, 0, count)
      .view_as(shape);
}

Tensor filled_input(DType dtype, const Shape& shape, const LargeInput& input) {
  if (input.index_bound > 0) return repeated_pattern(DType::kInt32, shape, 0, 1, input.index_bound);
  if (!input.is_dominant) return patterned(dtype, shape);
  return patterned(dtype, shape) + triu(tril(Tensor::full(dtype, {shape[-1], shape[-1]}, 40)));
}

Tensor laid_out(DType dtype, const LargeInput& input, Layout layout) {
  const Shape& shape = input.shape;
  if (layout == Layout::kBroadcast)
    return filled_input(dtype, shape.with(0, 1), input).broadcast_to(shape);
  Tensor dense = filled_input(dtype, shape, input);
  if (layout == Layout::kDense) return dense;
  if (layout == Layout::kTransposed) {
    std::vector<int> axes(shape.extents().size());
    std::iota(axes.rbegin(), axes.rend(), 0);
    return transpose(dense).permute(axes);
  }
  Tensor view =
      Tensor::zeros(dense.dtype(), shape.with(-1, 2 * shape[-1])).slice(-1, -1, INT64_MIN, -2);
  OpCall(find_op("cast"), {dense}, {{"dtype", to_string(dense.dtype())}}).run_into({view});
  return view;
}

}  // namespace

std::vector<LargeCall> large_calls(const OpRecord& record, int64_t side) {
  for (const LargeCallRow& row : large_call_table(side)) {
    if (std::ranges::count(internal::split(row.names, ' '), record.name) > 0) return row.calls;
  }
  ADD_FAILURE() << "large_call_table has no row for " << record.name;
  return {};
}

std::string to_string(const Variant& variant) {
  constexpr std::array kNames = {" dense", " transposed", " reversed with gaps", " broadcast"};
  return std::string(to_string(variant.dtype)) + kNames.at(static_cast<size_t>(variant.layout));
}

std::vector<Variant> variants_of(const OpRecord& record) {
  const auto first_of = [&](std::initializer_list<DType> dtypes) {
    return *std::ranges::find_if(dtypes, [&](DType each) { return record.dtypes.contains(each); });
  };
  using enum DType;
  return {{first_of({kUint8, kFloat16, kFloat32, kInt32}), Layout::kDense},
          {first_of({kFloat16, kFloat32, kInt32}), Layout::kReversedWithGaps},
          {first_of({kFloat32, kInt32}), Layout::kTransposed},
          {first_of({kFloat32, kInt32}), Layout::kBroadcast}};
}

Tensor patterned(DType dtype, const Shape& shape) {
  if (kFloatDTypes.contains(dtype)) return repeated_pattern(dtype, shape, -1, 0.125, 17);
  return repeated_pattern(dtype, shape, 0, 1, dtype == DType::kBool ? 2 : 6);
}

OpCall make_call(const OpRecord& record, const LargeCall& call, const Variant& variant) {
  std::vector<Tensor> inputs;
  for (const LargeInput& input : call.inputs) {
    const bool is_mask = internal::input_spec(record, inputs.size()).role == InputRole::kMask;
    inputs.push_back(laid_out(is_mask ? DType::kBool : variant.dtype, input, variant.layout));
  }
  return {record, inputs, call.params};
}

std::vector<GradTarget> gradient_targets(const OpCall& call) {
  std::vector<GradTarget> targets(call.inputs().size());
  if (kComplexDTypes.contains(call.output_specs()[0].dtype)) return {};
  bool has_any = false;
  for (size_t i = 0; i < targets.size() && call.record().gradient != nullptr; ++i) {
    const Tensor& input = call.inputs()[i];
    if (!input.defined() || !kFloatDTypes.contains(input.dtype()) ||
        !internal::input_spec(call.record(), i).differentiable)
      continue;
    targets[i] = {GradRequest::kWrite, Tensor::zeros(input.dtype(), input.shape())};
    has_any = true;
  }
  return has_any ? targets : std::vector<GradTarget>();
}

}  // namespace tensan::test
