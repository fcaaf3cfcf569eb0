// max_pool2d and avg_pool2d.

#include "tensan/ops/network/window.h"
#include "tensan/ops/support/slabs.h"

namespace tensan {
namespace internal {
namespace {

struct Pooling {
  Pooling(const Shape& input, const Params& params, bool is_max)
      : y(slide(input, params, is_max, 0)), x(slide(input, params, is_max, 1)) {
    if (is_max) return;
    counts_padding = params.flag("count_include_pad");
    if (!params.is_none("divisor_override")) fixed_divisor = params.integer("divisor_override");
  }

  static Slide slide(const Shape& input, const Params& params, bool is_max, size_t side) {
    const int64_t taps = pair_of(params, "kernel_size", 1)[side];
    const int64_t padding = pair_of(params, "padding", 0)[side];
    if (padding > taps / 2)
      fail("expected padding of at most half the kernel's {}, got {}", taps, padding);
    Slide s = {input[static_cast<int>(side) - 2],
               taps,
               params.is_none("stride") ? taps : pair_of(params, "stride", 1)[side],
               is_max ? pair_of(params, "dilation", 1)[side] : 1,
               padding,
               padding};
    if (s.extent == 0) fail("expected images of at least 1 x 1, got shape {}", to_string(input));
    s.count_windows(params.flag("ceil_mode"));
    return s;
  }

  int64_t plane() const { return y.extent * x.extent; }
  int64_t windows() const { return y.count * x.count; }

  // Calls visitor(place in the plane) for each element under a window.
  template <class Visitor>
  void for_each_tap(int64_t row, int64_t column, const Visitor& visitor) const {
    const Interval down = y.taps_inside(row);
    const Interval across = x.taps_inside(column);
    for (int64_t i = down.first; i < down.last; ++i) {
      for (int64_t j = across.first; j < across.last; ++j)
        visitor((y.place(row, i) * x.extent) + x.place(column, j));
    }
  }

  // Calls visitor(start of the input's plane, output index, row, column). Each plane is handled by
  // a single thread.
  template <class Visitor>
  void for_each_window(const TensorSpec& output, const Visitor& visitor) const {
    parallel_each(count_of(output) / windows(), 4 * plane(), [&](int64_t index) {
      int64_t next = index * windows();
      for (int64_t row = 0; row < y.count; ++row) {
        for (int64_t column = 0; column < x.count; ++column)
          visitor(index * plane(), next++, row, column);
      }
    });
  }

  // The index of the window's maximum. As in PyTorch, that is the first largest element, or the
  // last NaN. -1 if the window has only padding.
  template <class T>
  int64_t winner(const T* image, int64_t row, int64_t column) const {
    int64_t best = -1;
    for_each_tap(row, column, [&](int64_t place) {
      if (best < 0 || image[place] > image[best] || is_nan(image[place])) best = place;
    });
    return best;
  }

  double divisor(int64_t row, int64_t column) const {
    const auto length = [&](const Slide& s, int64_t window) {
      return counts_padding ? std::min(s.taps, s.extent + s.after - s.place(window, 0))
                            : s.taps_inside(window).size();
    };
    return static_cast<double>(fixed_divisor.value_or(length(y, row) * length(x, column)));
  }

  Slide y;
  Slide x;
  bool counts_padding = false;
  std::optional<int64_t> fixed_divisor;
};

template <bool kMax>
Specs infer_pool(InputSpecs inputs, const Params& params) {
  expect_rank(inputs[0], "input", 3, 4);
  const Pooling pool(inputs[0].shape, params, kMax);
  if (pool.fixed_divisor == 0) fail("expected a divisor_override other than 0");
  Specs outputs = {
      {inputs[0].dtype, inputs[0].shape.drop_last(2).append({pool.y.count, pool.x.count})}};
  if (kMax && params.flag("return_indices")) outputs.push_back({DType::kInt64, outputs[0].shape});
  return outputs;
}

// Operands with a plane for each channel of each image.
template <class Output>
struct Planes {
  Planes slab(Interval part) const {
    return {slab_of(input, part), slab_of(output, part), slab_of(extra, part)};
  }

  // Calls body(planes) for a few planes at a time.
  template <class Body>
  void for_each_few(const Body& body) const {
    for_each_slab(input, output, working_dtype(input.dtype), [&](Interval images) {
      const Planes few = slab(images);
      if (input.shape.rank() == 3 || images.size() > 1) return body(few);
      Planes{only_image(few.input), only_image(few.output), only_image(few.extra)}.for_each_few(
          body);
    });
  }

  template <class View>
  static View only_image(View view) {
    if (view.present) view.shape = view.shape.drop_first(1);
    if (view.strides != nullptr) ++view.strides;
    return view;
  }

  InputView input;
  Output output;  // The output, or its gradient.
  // The places of the maxima, or the input's gradient.
  OutputView extra = {{DType::kBool, {0}, /*present=*/false}};
};

void max_pool_kernel(const KernelArgs& args) {
  const Pooling pool(args.inputs[0].shape, args.params, /*is_max=*/true);
  Planes<OutputView> all = {args.inputs[0], args.outputs[0]};
  if (args.outputs.size() > 1) all.extra = args.outputs[1];
  all.for_each_few([&](const Planes<OutputView>& few) {
    auto* places = reinterpret_cast<int64_t*>(few.extra.data);
    visit_working(few.input.dtype, [&]<class T> {
      const Source<T> x(few.input);
      const Sink<T> y(few.output);
      pool.for_each_window(y, [&](int64_t start, int64_t i, int64_t row, int64_t column) {
        const int64_t place = pool.winner(x.at(start), row, column);
        y[i] = place < 0 ? -kInfinity<T> : x[start + place];
        if (places != nullptr) places[i] = place;
      });
    });
  });
}

void avg_pool_kernel(const KernelArgs& args) {
  const Pooling pool(args.inputs[0].shape, args.params, /*is_max=*/false);
  const Planes<OutputView> all = {args.inputs[0], args.outputs[0]};
  all.for_each_few([&](const Planes<OutputView>& few) {
    visit_working(few.input.dtype, [&]<class T> {
      const Source<T> x(few.input);
      const Sink<T> y(few.output);
      pool.for_each_window(y, [&](int64_t start, int64_t i, int64_t row, int64_t column) {
        double total = 0;
        pool.for_each_tap(row, column, [&](int64_t place) { total += x[start + place]; });
        y[i] = static_cast<T>(total / pool.divisor(row, column));
      });
    });
  });
}

template <bool kMax>
void pool_backward(const Backward& args) {
  const Pooling pool(args.inputs[0].shape, args.params, kMax);
  const Planes<InputView> all = {args.inputs[0], args.grads[0], args.targets[0]};
  all.for_each_few([&](const Planes<InputView>& few) {
    visit_working(few.input.dtype, [&]<class T> {
      const Source<T> x(few.input);
      const Source<T> grad(few.output);
      const Sink<T> target(few.extra);
      clear(target);
      pool.for_each_window(grad, [&](int64_t start, int64_t i, int64_t row, int64_t column) {
        if constexpr (kMax) {
          const int64_t place = pool.winner(x.at(start), row, column);
          if (place >= 0) target[start + place] += grad[i];
        } else {
          const auto share = static_cast<T>(grad[i] / pool.divisor(row, column));
          pool.for_each_tap(row, column, [&](int64_t place) { target[start + place] += share; });
        }
      });
    });
  });
}

// What is under one window, found by trying every tap.
struct Covered {
  Covered(const Pooling& pool, const double* image, int64_t row, int64_t column) {
    for (int64_t tap = 0; tap < pool.y.taps * pool.x.taps; ++tap) {
      const int64_t y = pool.y.place(row, tap / pool.x.taps);
      const int64_t x = pool.x.place(column, tap % pool.x.taps);
      if (y < pool.y.extent + pool.y.after && x < pool.x.extent + pool.x.after) ++padded_count;
      if (y < 0 || y >= pool.y.extent || x < 0 || x >= pool.x.extent) continue;
      const double value = image[(y * pool.x.extent) + x];
      total += value;
      if (count++ > 0 && value <= largest) continue;
      if (count > 1 && is_nan(largest) && !is_nan(value)) continue;
      largest = value;
      place = (y * pool.x.extent) + x;
    }
  }

  double largest = -kInfinity<double>;
  int64_t place = -1;
  double total = 0;
  int64_t count = 0;
  int64_t padded_count = 0;
};

template <bool kMax>
void pool_reference(const KernelArgs& args) {
  const Pooling pool(args.inputs[0].shape, args.params, kMax);
  const Source<double> x(args.inputs[0]);
  const Sink<double> y(args.outputs[0]);
  for (int64_t i = 0; i < count_of(y); ++i) {
    const Covered covered(pool, x.at(i / pool.windows() * pool.plane()),
                          i % pool.windows() / pool.x.count, i % pool.x.count);
    const int64_t divisor =
        pool.fixed_divisor.value_or(pool.counts_padding ? covered.padded_count : covered.count);
    y[i] = kMax ? covered.largest : covered.total / static_cast<double>(divisor);
    if (args.outputs.size() > 1) put(args.outputs[1], i, covered.place);
  }
}

template <bool kMax>
Sample sample_pool(Sampler& sampler, DType dtype) {
  const std::vector<int64_t> taps = sample_pair(sampler, 1, 4);
  const int64_t dilation = kMax ? sampler.between(1, 2) : 1;
  Params params = {{"kernel_size", taps},
                   {"padding", sample_pair(sampler, 0, std::ranges::min(taps) / 2)},
                   {"ceil_mode", sampler.coin()},
                   {kMax ? "return_indices" : "count_include_pad", sampler.coin()}};
  if (sampler.coin()) params.set("stride", sample_pair(sampler, 1, 3));
  if (kMax) params.set("dilation", dilation);
  if (!kMax && sampler.one_in(4)) params.set("divisor_override", 3);
  const SizePair window = {((taps.front() - 1) * dilation) + 1, ((taps.back() - 1) * dilation) + 1};
  return {{sampler.tensor(dtype, sample_images(sampler, sampler.between(1, 3), window),
                          Specials::kNonFinite)},
          params};
}

template <bool kMax>
void add_pool(OpList& list, OpRecord&& record) {
  record.inputs = {{"input"}};
  record.params.insert(
      record.params.begin(),
      {ParamSpec::required("kernel_size", ParamType::kIntegers),
       ParamSpec::optional("stride", ParamType::kIntegers), ParamSpec::list("padding", 0)});
  record.gradient = gradient_from<pool_backward<kMax>>;
  record.reference = pool_reference<kMax>;
  record.sample = sample_pool<kMax>;
  list.add(std::move(record));
}

}  // namespace

void add_pooling_ops(OpList& list) {
  add_pool<true>(
      list,
      {.name = "max_pool2d",
       .summary = "The largest element under each window, and its place if return_indices",
       .outputs = {"out", "indices"},
       .params = {ParamSpec::list("dilation", 1), {"ceil_mode", false}, {"return_indices", false}},
       .dtypes = kFloatDTypes,
       .infer = infer_pool<true>,
       .kernel = max_pool_kernel,
       .accuracy = Accuracy::kExact});
  add_pool<false>(list, {.name = "avg_pool2d",
                         .summary = "The mean under each window",
                         .params = {{"ceil_mode", false},
                                    {"count_include_pad", true},
                                    ParamSpec::optional("divisor_override", ParamType::kInteger)},
                         .dtypes = kFloatDTypes,
                         .infer = infer_pool<false>,
                         .kernel = avg_pool_kernel});
}

}  // namespace internal

Tensor max_pool2d(const Tensor& input, const IntList& kernel_size, const MaxPoolOptions& options) {
  return internal::call_op("max_pool2d", {input},
                           {{"kernel_size", kernel_size.list},
                            {"stride", options.stride.list},
                            {"padding", options.padding.list},
                            {"dilation", options.dilation.list},
                            {"ceil_mode", options.ceil_mode}});
}

Tensor avg_pool2d(const Tensor& input, const IntList& kernel_size, const AvgPoolOptions& options) {
  return internal::call_op("avg_pool2d", {input},
                           {{"kernel_size", kernel_size.list},
                            {"stride", options.stride.list},
                            {"padding", options.padding.list},
                            {"ceil_mode", options.ceil_mode},
                            {"count_include_pad", options.count_include_pad},
                            {"divisor_override", options.divisor_override}});
}

}  // namespace tensan
