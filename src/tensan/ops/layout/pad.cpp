#include "tensan/ops/layout/family.h"
#include "tensan/ops/layout/layout.h"
#include "tensan/ops/support/totals.h"

namespace tensan {
namespace internal {
namespace {

constexpr std::array kPadModes = {"constant", "edge", "reflect", "symmetric", "wrap"};
constexpr int64_t kFromConstant = -1;

class Padding {
 public:
  Padding(const Shape& input, const Params& params)
      : shape_(input), widths_(params.integers("pad_width")) {
    mode_ =
        static_cast<PadMode>(std::ranges::find(kPadModes, params.word("mode")) - kPadModes.begin());
  }

  int64_t width(int axis, int side) const {
    return widths_[static_cast<size_t>((2 * axis) + side) % widths_.size()];
  }

  Shape padded() const {
    if (widths_.size() != 1 && widths_.size() != 2 && std::ssize(widths_) != 2 * shape_.rank()) {
      fail(
          "expected pad_width to be a number, a pair, or a pair for each axis of {}, got {} "
          "numbers",
          to_string(shape_), widths_.size());
    }
    for (const int64_t each : widths_) {
      if (each < 0) fail("expected pad_width to be at least 0, got {}", each);
    }
    Shape result = shape_;
    for (int axis = 0; axis < shape_.rank(); ++axis) {
      result =
          result.with(axis, checked_add(checked_add(shape_[axis], width(axis, 0)), width(axis, 1)));
      if (shape_[axis] == 0 && result[axis] > 0 && mode_ != PadMode::kConstant) {
        fail("expected elements to repeat along axis {}, got shape {}", axis, to_string(shape_));
      }
    }
    return result;
  }

  // Maps an index along one axis of the output to the index in the input.
  int64_t source(int axis, int64_t place) const {
    const int64_t extent = shape_[axis];
    place -= width(axis, 0);
    if (place >= 0 && place < extent) return place;
    const auto cycle = [&](int64_t period) { return ((place % period) + period) % period; };
    switch (mode_) {
      case PadMode::kEdge: return std::clamp<int64_t>(place, 0, extent - 1);
      case PadMode::kWrap: return cycle(extent);
      case PadMode::kSymmetric:
        return std::min(cycle(2 * extent), (2 * extent) - 1 - cycle(2 * extent));
      case PadMode::kReflect:
        return extent == 1 ? 0 : extent - 1 - std::abs(cycle((2 * extent) - 2) - extent + 1);
      default: return kFromConstant;
    }
  }

  int64_t source(Position at) const {
    for (int axis = 0; axis < at.rank; ++axis) {
      at[axis] = source(axis, at[axis]);
      if (at[axis] == kFromConstant) return kFromConstant;
    }
    return ravel(at, shape_);
  }

  // The row of the input that a row of the output comes from. If the row is all constant padding,
  // the interval starts at kFromConstant.
  Interval sources_of(const Shape& output, int64_t row) const {
    if (output.rank() == 0) return {0, 1};
    const int64_t place = (row * output[-1]) + width(output.rank() - 1, 0);
    const int64_t base = shape_[-1] == 0 ? kFromConstant : source(unravel(place, output));
    return {base, base == kFromConstant ? base : base + shape_[-1]};
  }

  // Calls visitor(output index, input index or kFromConstant, count) for stretches of one row.
  template <class Visitor>
  void for_each_stretch(const Shape& output, int64_t row, const Visitor& visitor) const {
    if (output.rank() == 0) return visitor(0, 0, 1);
    const int last = output.rank() - 1;
    const int64_t start = row * output[last];
    const int64_t before = width(last, 0);
    const int64_t base = sources_of(output, row).first;
    if (base == kFromConstant) return visitor(start, kFromConstant, output[last]);
    visitor(start + before, base, shape_[last]);
    for (int64_t place = 0; place < output[last]; ++place) {
      if (place == before) place += shape_[last];
      if (place == output[last]) break;
      const int64_t from = source(last, place);
      visitor(start + place, from == kFromConstant ? from : base + from, 1);
    }
  }

 private:
  const Shape& shape_;
  std::span<const int64_t> widths_;
  PadMode mode_;
};

Specs infer_pad(InputSpecs inputs, const Params& params) {
  check_representable(inputs[0].dtype, params, "constant_values");
  return {{inputs[0].dtype, Padding(inputs[0].shape, params).padded()}};
}

void pad_kernel(const KernelArgs& args) {
  const OutputView& output = args.outputs[0];
  const Padding padding(args.inputs[0].shape, args.params);
  const Constant constant(output.dtype, args.params, "constant_values");
  const AxisSplit rows(output.shape, output.shape.rank() - 1);
  const Elements input(args.inputs[0]);
  parallel_each(rows.outer, rows.extent, [&](int64_t row) {
    padding.for_each_stretch(output.shape, row, [&](int64_t to, int64_t from, int64_t count) {
      if (from != kFromConstant) return input.read(from, count, output.dtype, address(output, to));
      repeat(constant.data, element_bytes(output.dtype), address(output, to), count);
    });
  });
}

void pad_backward(const Backward& args) {
  const Shape& shape = args.grads[0].shape;
  const Elements grads(args.grads[0]);
  Block<double> grad(grads);
  const Padding padding(args.targets[0].shape, args.params);
  const AxisSplit rows(shape, shape.rank() - 1);
  if (args.params.word("mode") == "constant") {  // No input element is used twice.
    return parallel_each(rows.outer, rows.extent, [&](int64_t row) {
      const Interval from = padding.sources_of(shape, row);
      const int64_t before = shape.rank() > 0 ? padding.width(shape.rank() - 1, 0) : 0;
      if (from.size() > 0)
        copy_elements(args.grads[0], (row * rows.extent) + before, args.targets[0], from.first,
                      from.size());
    });
  }
  add_up<double>(nullptr, args.targets[0], [&](const Totals<double>& totals) {
    for (int64_t row = 0; row < rows.outer; ++row) {
      if (!totals.overlaps(padding.sources_of(shape, row))) continue;
      padding.for_each_stretch(shape, row, [&](int64_t to, int64_t from, int64_t count) {
        if (from != kFromConstant) totals.add(from, grad, to, count);
      });
    }
  });
}

void pad_reference(const KernelArgs& args) {
  const OutputView& output = args.outputs[0];
  const Padding padding(args.inputs[0].shape, args.params);
  const Constant constant(output.dtype, args.params, "constant_values");
  for (int64_t i = 0; i < count_of(output); ++i) {
    const int64_t from = padding.source(unravel(i, output.shape));
    from == kFromConstant ? copy_elements(constant, 0, output, i)
                          : copy_elements(args.inputs[0], from, output, i);
  }
}

Sample sample_pad(Sampler& sampler, DType dtype) {
  const Shape shape = sampler.shape(0, 3);
  const int64_t most = sampler.size() > 0 ? 1 : 5;
  std::vector<int64_t> widths(
      static_cast<size_t>(sampler.coin() ? 2 * shape.rank() : sampler.between(1, 2)));
  for (int64_t& width : widths) width = sampler.between(0, most);
  const int64_t mode =
      shape.element_count() == 0 ? 0 : sampler.between(0, std::ssize(kPadModes) - 1);
  return {{sampler.tensor(dtype, shape)},
          {{"pad_width", widths},
           {"mode", kPadModes[static_cast<size_t>(mode)]},
           {"constant_values", sampler.between(0, 1)}}};
}

}  // namespace

void add_pad(OpList& list) {
  list.add({.name = "pad",
            .summary = "The array with a border: one width, one pair, or a pair for each axis",
            .inputs = {{"array"}},
            .params = {ParamSpec::required("pad_width", ParamType::kIntegers),
                       ParamSpec::choice("mode", "constant edge reflect symmetric wrap"),
                       {"constant_values", 0.0}},
            .dtypes = kAnyDType,
            .infer = infer_pad,
            .kernel = pad_kernel,
            .gradient = gradient_from<pad_backward>,
            .reference = pad_reference,
            .sample = sample_pad,
            .accuracy = Accuracy::kExact});
}

}  // namespace internal

Tensor pad(const Tensor& array, const IntList& pad_width, PadMode mode, Scalar constant_values) {
  return internal::call_op("pad", {array},
                           {{"pad_width", pad_width.list},
                            {"mode", internal::kPadModes.at(static_cast<size_t>(mode))},
                            {"constant_values", constant_values}});
}

}  // namespace tensan
