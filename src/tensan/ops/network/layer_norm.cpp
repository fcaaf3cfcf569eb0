#include "tensan/ops/network/family.h"
#include "tensan/ops/support/statistics.h"
#include "tensan/ops/support/sum.h"

namespace tensan {
namespace internal {
namespace {

// Defaults to the shape of the weight or the bias, or else to the last axis.
template <class Spec>
Shape normalized_shape(std::span<const Spec> inputs, const Params& params) {
  if (!params.is_none("normalized_shape")) return Shape(params.integers("normalized_shape"));
  if (inputs[1].present || inputs[2].present) return inputs[inputs[1].present ? 1 : 2].shape;
  return {inputs[0].shape[-1]};
}

Specs infer_layer_norm(InputSpecs inputs, const Params& params) {
  expect_rank(inputs[0], "input", 1);
  expect_between(params, "eps", 0, kInfinity<double>);
  const Shape& shape = inputs[0].shape;
  const Shape tail = normalized_shape(inputs, params);
  if (tail.rank() == 0 || tail.rank() > shape.rank() ||
      shape.drop_first(shape.rank() - tail.rank()) != tail) {
    fail("expected normalized_shape to be the last extents of {}, got {}", to_string(shape),
         to_string(tail));
  }
  expect_shape(inputs[1], "weight", tail);
  expect_shape(inputs[2], "bias", tail);
  return {inputs[0]};
}

AxisSet normalized_axes(std::span<const InputView> inputs, const Params& params) {
  const int rank = inputs[0].shape.rank();
  return only_axis(rank) - only_axis(rank - normalized_shape(inputs, params).rank());
}

// Computes (x - mean) / deviation for one row's elements.
template <class T>
struct Standardizer {
  static Standardizer of(const Moments& row, double eps) {
    const double scale = 1 / std::sqrt((row.squares / row.count) + eps);
    const auto shift = static_cast<T>(row.mean);
    return {shift, static_cast<T>(scale), static_cast<T>((shift - row.mean) * scale)};
  }

  void apply(const VectorKernels<T>& simd, const T* x, T* out, int64_t count) const {
    simd.rescale(x, shift, scale, offset, out, count);
  }

  T shift;
  T scale;
  T offset;
};

// out[i] = loop(out[i], values[first + i]).
template <class T>
void combine(ElementLoop loop, T* out, Block<T>& values, int64_t first, int64_t count) {
  for_each_block(0, count, [&](int64_t start, int64_t length) {
    loop(std::array<const void*, 2>{out + start, values.read(first + start, length)}.data(),
         out + start, length);
  });
}

// A weight or a bias. Every row reads it, so a small one is converted only once.
struct LayerSetting {
  static constexpr int64_t kMostStaged = 32768;

  explicit LayerSetting(const InputView& view)
      : present(view.present),
        elements(count_of(view) <= kMostStaged
                     ? InputView(staged.emplace(view, working_dtype(view.dtype)))
                     : view) {}

  std::optional<StagedInput> staged;
  const bool present;
  const Elements elements;
};

void layer_norm_kernel(const KernelArgs& args) {
  const RowOperands operands = {.axes = normalized_axes(args.inputs, args.params),
                                .x = &args.inputs[0],
                                .out = &args.outputs[0]};
  const double eps = args.params.real("eps");
  const LayerSetting weight(args.inputs[1]);
  const LayerSetting bias(args.inputs[2]);
  visit_working(args.inputs[0].dtype, [&]<class T> {
    const VectorKernels<T>& simd = vector_kernels<T>();
    for_each_band<T>(operands, [&](Band<T>& band) {
      const PerRow<Moments> moments = summarise<Moments>(band);
      Block<T> weights(weight.elements);
      Block<T> biases(bias.elements);
      band.write([&](const Piece<T>& p) {
        Standardizer<T>::of(moments[p.row], eps).apply(simd, p.x, p.out, p.length);
        if (weight.present) combine(simd.multiply, p.out, weights, p.start, p.length);
        if (bias.present) combine(simd.add, p.out, biases, p.start, p.length);
      });
    });
  });
}

template <class T>
void differentiate_by_input(Band<T>& band, const PerRow<Moments>& moments,
                            const LayerSetting& weight, double eps) {
  const VectorKernels<T>& simd = vector_kernels<T>();
  Block<T> weights(weight.elements);
  // Standardizes a piece into `out`, and calls visitor(that element, its weighted gradient).
  const auto for_each_element = [&](const Piece<T>& p, const auto& visitor) {
    Standardizer<T>::of(moments[p.row], eps).apply(simd, p.x, p.out, p.length);
    for_each_block(0, p.length, [&](int64_t first, int64_t count) {
      const T* factors = weight.present ? weights.read(p.start + first, count) : nullptr;
      const T* grad = p.other + first;
      for (int64_t i = 0; i < count; ++i)
        visitor(p.out[first + i], factors != nullptr ? grad[i] * factors[i] : grad[i]);
    });
  };
  PerRow<double> totals(band);
  PerRow<double> products(band);
  band.read([&](const Piece<T>& p) {
    double total = 0;
    double product = 0;
    for_each_element(p, [&](T standard, T weighted) {
      total += weighted;
      product += weighted * standard;
    });
    totals[p.row] += total;
    products[p.row] += product;
  });
  band.write([&](const Piece<T>& p) {
    const double scale = Standardizer<double>::of(moments[p.row], eps).scale;
    const double total = totals[p.row] / moments[p.row].count;
    const double product = products[p.row] / moments[p.row].count;
    for_each_element(p, [&](T& standard, T weighted) {
      standard = static_cast<T>(scale * (weighted - (total + (product * standard))));
    });
  });
}

// The sum over the rows of the standardized input times the gradient.
template <class T>
void differentiate_by_weight(const Backward& args, const Standardizer<T>* rows) {
  const int64_t length = count_of(args.targets[1]);
  const Elements x(args.inputs[0]);
  const Elements grad(args.grads[0]);
  const VectorKernels<T>& simd = vector_kernels<T>();
  const TermReader read_terms = [&](int64_t first, int64_t count, std::byte* to) {
    T* terms = reinterpret_cast<T*>(to);
    x.read(first, count, kDTypeOf<T>, terms);
    for (int64_t i = 0; i < count;) {
      const int64_t run = std::min(count - i, length - ((first + i) % length));
      rows[(first + i) / length].apply(simd, terms + i, terms + i, run);
      i += run;
    }
    Block<T> grads(grad);
    combine(simd.multiply, terms, grads, first, count);
  };
  const Shape& shape = args.inputs[0].shape;
  sum_over(
      {kDTypeOf<T>, shape}, [&] { return TermReader(read_terms); },
      repeated_axes(shape, args.targets[1].shape), args.targets[1]);
}

template <class T>
void differentiate_layer(const Backward& args) {
  const bool by_input = args.targets[0].present;
  const bool by_weight = args.targets[1].present;
  const RowOperands operands = {normalized_axes(args.inputs, args.params), &args.inputs[0],
                                by_input ? &args.grads[0] : nullptr,
                                by_input ? &args.targets[0] : nullptr};
  const double eps = args.params.real("eps");
  const LayerSetting weight(args.inputs[1]);
  const Scratch<Standardizer<T>> rows(
      "row statistics", by_weight ? Rows(args.inputs[0].shape, operands.axes).count : 0);
  for_each_band<T>(operands, [&](Band<T>& band) {
    const PerRow<Moments> moments = summarise<Moments>(band);
    for (int64_t row = 0; by_weight && row < band.row_count(); ++row)
      rows[band.first_row() + row] = Standardizer<T>::of(moments[row], eps);
    if (by_input) differentiate_by_input(band, moments, weight, eps);
  });
  if (by_weight) differentiate_by_weight(args, rows.data());
  if (args.targets[2].present) sum_to_shape(args.grads[0], args.targets[2]);
}

void layer_norm_backward(const Backward& args) {
  visit_working(args.inputs[0].dtype, [&]<class T> { differentiate_layer<T>(args); });
}

void layer_norm_reference(const KernelArgs& args) {
  const int64_t length = normalized_shape(args.inputs, args.params).element_count();
  const Source<double> x(args.inputs[0]);
  const Source<double> weight(args.inputs[1]);
  const Source<double> bias(args.inputs[2]);
  const Sink<double> y(args.outputs[0]);
  for (int64_t start = 0; start < count_of(x); start += length) {
    double mean = 0;
    double variance = args.params.real("eps");
    for (int64_t i = 0; i < length; ++i) mean += x[start + i] / static_cast<double>(length);
    for (int64_t i = 0; i < length; ++i)
      variance += std::pow(x[start + i] - mean, 2) / static_cast<double>(length);
    for (int64_t i = 0; i < length; ++i) {
      y[start + i] =
          ((x[start + i] - mean) / std::sqrt(variance) * (weight.present ? weight[i] : 1)) +
          (bias.present ? bias[i] : 0);
    }
  }
}

Sample sample_layer_norm(Sampler& sampler, DType dtype) {
  const Shape shape = sampler.shape(1);
  const Shape tail =
      shape.drop_first(shape.rank() - static_cast<int>(sampler.between(1, shape.rank())));
  return {{sampler.tensor(dtype, shape), maybe_tensor(sampler, dtype, tail),
           maybe_tensor(sampler, dtype, tail)},
          {{"normalized_shape", std::vector<int64_t>(tail.extents().begin(), tail.extents().end())},
           {"eps", 0.01}}};
}

}  // namespace

void add_layer_norm(OpList& list) {
  list.add(
      {.name = "layer_norm",
       .summary = "Normalised over the last axes: by default the weight's, or one",
       .inputs = {{"input"}, optional_input("weight"), optional_input("bias")},
       .params = {ParamSpec::optional("normalized_shape", ParamType::kIntegers), {"eps", 1e-5}},
       .dtypes = kFloatDTypes,
       .infer = infer_layer_norm,
       .kernel = layer_norm_kernel,
       .gradient = gradient_from<layer_norm_backward>,
       .reference = layer_norm_reference,
       .sample = sample_layer_norm});
}

}  // namespace internal

Tensor layer_norm(const Tensor& input, const IntList& normalized_shape, const Tensor& weight,
                  const Tensor& bias, double eps) {
  return internal::call_op("layer_norm", {input, weight, bias},
                           {{"normalized_shape", normalized_shape.list}, {"eps", eps}});
}

}  // namespace tensan
