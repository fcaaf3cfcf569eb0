// Convolution as matrix products. Only a band of one image's windows is unfolded at a time, so the
// scratch memory does not grow with the batch.

#include "tensan/ops/network/window.h"
#include "tensan/ops/support/product.h"
#include "tensan/ops/support/slabs.h"
#include "tensan/ops/support/sum.h"

namespace tensan {
namespace internal {
namespace {

struct Convolution {
  Convolution(const Shape& input, const Shape& weight, const Params& params)
      : images(input.rank() == 4 ? input[0] : 1),
        groups(params.integer("groups")),
        channels(weight[1]),
        filters(weight[0] / groups),
        y(slide(input, weight, params, 0)),
        x(slide(input, weight, params, 1)) {}

  static Slide slide(const Shape& input, const Shape& weight, const Params& params, size_t side) {
    const int axis = static_cast<int>(side) - 2;
    Slide s = {input[axis],
               weight[axis],
               pair_of(params, "stride", 1)[side],
               pair_of(params, "dilation", 1)[side],
               0,
               0};
    if (params["padding"].type() != ParamType::kWord) {
      s.before = s.after = pair_of(params, "padding", 0)[side];
    } else if (params.word("padding") == "same") {
      if (s.stride != 1) fail("expected a stride of 1 for padding=same, got {}", s.stride);
      const int64_t total = checked_multiply(s.taps - 1, s.dilation);
      s.before = total / 2;
      s.after = total - s.before;
    }
    s.count_windows(/*ceil_mode=*/false);
    return s;
  }

  int64_t depth() const { return channels * y.taps * x.taps; }
  int64_t windows() const { return y.count * x.count; }
  int64_t plane() const { return y.extent * x.extent; }

  // The number of windows in a band. A band fits in the L2 cache, unless that would make it too
  // narrow for BLAS.
  int64_t band_length() const {
    constexpr int64_t kBandElements = 1 << 17;
    const int64_t longest = std::max<int64_t>(128, kBandElements / std::max<int64_t>(depth(), 1));
    return div_ceil(windows(), div_ceil(windows(), longest));
  }
  int64_t bands() const { return div_ceil(windows(), band_length()); }
  Interval band(int64_t index) const {
    return {index * band_length(), std::min(windows(), (index + 1) * band_length())};
  }

  // Calls visitor(index in the unfolded band, index in the group's channels, count) for each
  // stretch that is not padding. The stretch steps through the channels by x.stride.
  template <class Visitor>
  void for_each_stretch(Interval band, const Visitor& visitor) const {
    for (int64_t row = 0; row < depth(); ++row) {
      const int64_t tap_x = row % x.taps;
      const int64_t tap_y = row / x.taps % y.taps;
      const Interval across = x.windows_inside(tap_x);
      const Interval down = y.windows_inside(tap_y);
      const int64_t end = std::min(down.last, div_ceil(band.last, x.count));
      for (int64_t line = std::max(down.first, band.first / x.count); line < end; ++line) {
        const int64_t start = (line * x.count) - band.first;
        const int64_t first = std::max(across.first, -start);
        const int64_t last = std::min(across.last, band.size() - start);
        if (first >= last) continue;
        visitor((row * band.size()) + start + first,
                (row / (x.taps * y.taps) * plane()) + (y.place(line, tap_y) * x.extent) +
                    x.place(first, tap_x),
                last - first);
      }
    }
  }

  template <class T>
  void unfold(const T* group, Interval band, T* unfolded) const {
    T* filled = unfolded;
    for_each_stretch(band, [&](int64_t to, int64_t from, int64_t count) {
      while (filled < unfolded + to) *filled++ = 0;
      if (x.stride == 1) std::memcpy(filled, group + from, static_cast<size_t>(count) * sizeof(T));
      for (int64_t i = 0; x.stride > 1 && i < count; ++i) filled[i] = group[from + (i * x.stride)];
      filled += count;
    });
    std::fill(filled, unfolded + (depth() * band.size()), 0);
  }

  template <class T>
  void fold_into(T* group, Interval band, const T* unfolded) const {
    for_each_stretch(band, [&](int64_t from, int64_t to, int64_t count) {
      for (int64_t i = 0; i < count; ++i) group[to + (i * x.stride)] += unfolded[from + i];
    });
  }

  // A part is one group of one image. These are where its arrays start.
  int64_t input_of(int64_t part) const { return part * channels * plane(); }
  int64_t weight_of(int64_t part) const { return part % groups * filters * depth(); }
  int64_t output_of(int64_t part) const { return part * filters * windows(); }

  int64_t images;
  int64_t groups;
  int64_t channels;  // In each group.
  int64_t filters;   // In each group.
  Slide y;
  Slide x;
};

Specs infer_conv2d(InputSpecs inputs, const Params& params) {
  expect_rank(inputs[0], "input", 3, 4);
  expect_rank(inputs[1], "weight", 4, 4);
  const Shape& input = inputs[0].shape;
  const Shape& weight = inputs[1].shape;
  const int64_t groups = expect_at_least(params, "groups", 1);
  if (weight[0] % groups != 0 || input[-3] % groups != 0 || input[-3] / groups != weight[1]) {
    fail(
        "expected weight to be (a multiple of {0}, {1} / {0}, height, width) for {1} channels and "
        "groups={0}, got {2}",
        groups, input[-3], to_string(weight));
  }
  if (weight[2] == 0 || weight[3] == 0)
    fail("expected filters of at least 1 x 1, got weight of shape {}", to_string(weight));
  expect_shape(inputs[2], "bias", {weight[0]});
  const Convolution conv(input, weight, params);
  const Shape output = input.drop_last(3).append({weight[0], conv.y.count, conv.x.count});
  check_product_size(conv.filters, conv.windows(), conv.depth());
  return {{inputs[0].dtype, output}};
}

// Calls body(slab) for a few images at a time. For an image without a batch axis,
// `slab` is nullopt.
template <class Body>
void for_each_batch(const InputView& input, const TensorSpec& output, const Body& body) {
  input.shape.rank() == 4 ? for_each_slab(input, output, working_dtype(input.dtype), body)
                          : body(std::nullopt);
}

template <class View>
View images_of(const View& view, std::optional<Interval> slab) {
  return slab ? slab_of(view, *slab) : view;
}

template <class T>
void convolve(const Source<T>& input, const Source<T>& weight, const Source<T>& bias,
              const Sink<T>& output, const Params& params) {
  const Convolution conv(input.shape, weight.shape, params);
  const int64_t bands = conv.bands();
  const int64_t band_elements = conv.depth() * conv.band_length();
  tensan::parallel_for(0, conv.images * conv.groups * bands, grain_for(band_elements),
                       [&](int64_t first, int64_t last) {
                         const Scratch<T> unfolded("unfolded", band_elements);
                         for (int64_t item = first; item < last; ++item) {
                           const int64_t part = item / bands;
                           const Interval band = conv.band(item % bands);
                           const int64_t start = conv.output_of(part) + band.first;
                           for (int64_t filter = 0; bias.present && filter < conv.filters;
                                ++filter) {
                             std::fill_n(output.at(start + (filter * conv.windows())), band.size(),
                                         bias[(part % conv.groups * conv.filters) + filter]);
                           }
                           conv.unfold(input.at(conv.input_of(part)), band, unfolded.data());
                           Product{kDTypeOf<T>,
                                   conv.filters,
                                   band.size(),
                                   conv.depth(),
                                   {address(weight, conv.weight_of(part)), conv.depth()},
                                   {unfolded.bytes(), band.size()},
                                   address(output, start),
                                   conv.windows(),
                                   bias.present}
                               .run();
                         }
                       });
}

void conv2d_kernel(const KernelArgs& args) {
  visit_working(args.inputs[0].dtype, [&]<class T> {
    const Source<T> weight(args.inputs[1]);
    const Source<T> bias(args.inputs[2]);
    for_each_batch(args.inputs[0], args.outputs[0], [&](std::optional<Interval> slab) {
      convolve(Source<T>(images_of(args.inputs[0], slab)), weight, bias,
               Sink<T>(images_of(args.outputs[0], slab)), args.params);
    });
  });
}

template <class T>
void input_gradient(const Source<T>& grad, const Source<T>& weight, const Sink<T>& target,
                    const Params& params) {
  const Convolution conv(target.shape, weight.shape, params);
  tensan::parallel_for(
      0, conv.images * conv.groups, grain_for(conv.depth() * conv.windows()),
      [&](int64_t first, int64_t last) {
        const Scratch<T> unfolded("unfolded", conv.depth() * conv.band_length());
        std::fill(target.at(conv.input_of(first)), target.at(conv.input_of(last)), 0);
        for (int64_t part = first; part < last; ++part) {
          for (int64_t index = 0; index < conv.bands(); ++index) {
            const Interval band = conv.band(index);
            Product{kDTypeOf<T>,
                    conv.depth(),
                    band.size(),
                    conv.filters,
                    {address(weight, conv.weight_of(part)), conv.depth(), true},
                    {address(grad, conv.output_of(part) + band.first), conv.windows()},
                    unfolded.bytes()}
                .run();
            conv.fold_into(target.at(conv.input_of(part)), band, unfolded.data());
          }
        }
      });
}

// Adds each band's contribution to one of the partial sums, round-robin.
template <class T>
void add_weight_gradient(const Source<T>& grad, const Source<T>& input, const OutputView& sums,
                         const Params& params) {
  const Convolution conv(input.shape, sums.shape.drop_first(1), params);
  const int64_t bands = conv.images * conv.bands();
  const int64_t sum_count = std::min(bands, sums.shape[0]);
  parallel_each(sum_count * conv.groups, bands / sum_count * conv.depth() * conv.band_length(),
                [&](int64_t item) {
                  const Scratch<T> unfolded("unfolded", conv.depth() * conv.band_length());
                  for (int64_t index = item / conv.groups; index < bands; index += sum_count) {
                    const int64_t part =
                        (index / conv.bands() * conv.groups) + (item % conv.groups);
                    const Interval band = conv.band(index % conv.bands());
                    conv.unfold(input.at(conv.input_of(part)), band, unfolded.data());
                    Product{kDTypeOf<T>,
                            conv.filters,
                            conv.depth(),
                            band.size(),
                            {address(grad, conv.output_of(part) + band.first), conv.windows()},
                            {unfolded.bytes(), band.size(), true},
                            address(sums, item * conv.filters * conv.depth()),
                            conv.depth(),
                            /*adds=*/true}
                        .run();
                  }
                });
}

// There is a fixed number of partial sums, whatever the number of threads.
template <class T>
void weight_gradient(const Backward& args) {
  constexpr int64_t kMostSums = 8;
  const InputView& input = args.inputs[0];
  const Convolution conv(input.shape, args.inputs[1].shape, args.params);
  const bool is_batch = input.shape.rank() == 4;
  const int64_t length = is_batch ? slab_length(input, args.grads[0], kDTypeOf<T>) : 1;
  const int64_t sum_count = std::min(std::min(length, conv.images) * conv.bands(), kMostSums);
  const Temporary sums("partial sums", kDTypeOf<T>, Shape{sum_count}.append(args.targets[1].shape));
  clear(sums);
  for (int64_t first = 0; first < conv.images; first += length) {
    std::optional<Interval> slab;
    if (is_batch) slab = {first, std::min(conv.images, first + length)};
    add_weight_gradient(Source<T>(images_of(args.grads[0], slab)),
                        Source<T>(images_of(input, slab)), sums, args.params);
  }
  sum_to_shape(as_input(sums), args.targets[1]);
}

void conv2d_backward(const Backward& args) {
  const InputView& grad = args.grads[0];
  visit_working(grad.dtype, [&]<class T> {
    if (args.targets[1].present) weight_gradient<T>(args);
    if (!args.targets[0].present) return;
    const Source<T> weight(args.inputs[1]);
    for_each_batch(as_input(args.targets[0]), grad, [&](std::optional<Interval> slab) {
      input_gradient(Source<T>(images_of(grad, slab)), weight,
                     Sink<T>(images_of(args.targets[0], slab)), args.params);
    });
  });
  const OutputView& bias = args.targets[2];
  if (bias.present) sum_to_shape(grad, {{bias.dtype, bias.shape.append({1, 1})}, bias.data});
}

void conv2d_reference(const KernelArgs& args) {
  const Convolution conv(args.inputs[0].shape, args.inputs[1].shape, args.params);
  const Source<double> input(args.inputs[0]);
  const Source<double> weight(args.inputs[1]);
  const Source<double> bias(args.inputs[2]);
  const Sink<double> output(args.outputs[0]);
  for (int64_t i = 0; i < count_of(output); ++i) {
    Position at = unravel(i, output.shape);
    const int64_t first_channel = i / conv.windows() / conv.filters * conv.channels;
    output[i] = bias.present ? bias[at[-3]] : 0;
    const double* factor = weight.at(at[-3] * conv.depth());
    for (int64_t channel = first_channel; channel < first_channel + conv.channels; ++channel) {
      for (int64_t tap = 0; tap < conv.y.taps * conv.x.taps; ++tap, ++factor) {
        const int64_t y = conv.y.place(at[-2], tap / conv.x.taps);
        const int64_t x = conv.x.place(at[-1], tap % conv.x.taps);
        if (y < 0 || y >= conv.y.extent || x < 0 || x >= conv.x.extent) continue;
        output[i] += *factor * input[(((channel * conv.y.extent) + y) * conv.x.extent) + x];
      }
    }
  }
}

Sample sample_conv2d(Sampler& sampler, DType dtype) {
  const int64_t groups = sampler.between(1, 2);
  const Shape weight = {groups * sampler.between(1, 3), sampler.between(1, 3),
                        sampler.between(1, 3), sampler.between(1, 3)};
  const std::vector<int64_t> dilation = sample_pair(sampler, 1, 2);
  Params params = {
      {"groups", groups}, {"dilation", dilation}, {"padding", sampler.coin() ? "same" : "valid"}};
  if (!sampler.one_in(4)) {
    params.set("padding", sample_pair(sampler, 0, 3));
    params.set("stride", sample_pair(sampler, 1, 3));
  }
  const SizePair window = {((weight[2] - 1) * dilation.front()) + 1,
                           ((weight[3] - 1) * dilation.back()) + 1};
  return {{sampler.tensor(dtype, sample_images(sampler, groups * weight[1], window)),
           sampler.tensor(dtype, weight), maybe_tensor(sampler, dtype, {weight[0]})},
          params};
}

}  // namespace

void add_conv2d(OpList& list) {
  list.add(
      {.name = "conv2d",
       .summary = "Cross-correlation of images with (filters, channels / groups, height, width)",
       .inputs = {{"input"}, {"weight"}, optional_input("bias")},
       .params = {ParamSpec::list("stride", 1),
                  ParamSpec::list("padding", 0).or_words("valid same"),
                  ParamSpec::list("dilation", 1),
                  {"groups", 1}},
       .dtypes = kFloatDTypes,
       .infer = infer_conv2d,
       .kernel = conv2d_kernel,
       .gradient = gradient_from<conv2d_backward>,
       .reference = conv2d_reference,
       .sample = sample_conv2d});
}

}  // namespace internal

Tensor conv2d(const Tensor& input, const Tensor& weight, const Tensor& bias,
              const ConvOptions& options) {
  return internal::call_op("conv2d", {input, weight, bias},
                           {{"stride", options.stride.list},
                            {"padding", options.padding.list},
                            {"dilation", options.dilation.list},
                            {"groups", options.groups}});
}

}  // namespace tensan
