#include "tensan/ops/detection/family.h"

namespace tensan {
namespace internal {
namespace {

Shape box_positions(const TensorSpec& boxes, std::string_view name) {
  expect_rank(boxes, name, 1);
  expect_shape(boxes, name, boxes.shape.with(-1, 4));
  return boxes.shape.drop_last(1);
}

Specs infer_iou(InputSpecs inputs, const Params& /*params*/) {
  return {{inputs[0].dtype, box_positions(inputs[0], "a").append(box_positions(inputs[1], "b"))}};
}

class Boxes {
 public:
  Boxes(const InputView& view, const Params& params)
      : count(count_of(view) / 4), boxes_("boxes", count) {
    const Elements elements(view);
    Block<double> values(elements);
    const BoxFormat format = format_of(params, "format");
    for (int64_t i = 0; i < count; ++i) boxes_[i] = Box::read(values.read(4 * i, 4), format);
  }

  const Box& operator[](int64_t index) const { return boxes_[index]; }

  const int64_t count;

 private:
  Scratch<Box> boxes_;
};

void iou_kernel(const KernelArgs& args) {
  const Boxes a(args.inputs[0], args.params);
  const Boxes b(args.inputs[1], args.params);
  const Elements results(args.outputs[0]);
  visit_working(args.inputs[0].dtype, [&]<class T> {
    parallel_each(a.count, 4 * b.count, [&](int64_t i) {
      Block<T> block(results);
      for_each_block(0, b.count, [&](int64_t first, int64_t count) {
        block.write((i * b.count) + first, count, [&](T* out) {
          for (int64_t j = 0; j < count; ++j) out[j] = static_cast<T>(iou(a[i], b[first + j]));
        });
      });
    });
  });
}

// Adds to `sums` grad times the derivatives of the IoU with respect to the corners of `own`. An
// edge that the boxes share counts half.
void add_iou_slopes(const Box& own, const Box& other, double grad, Quad& sums) {
  const double ratio = iou(own, other);
  if (ratio == 0) return;
  const Quad& p = own.corners;
  const Quad& q = other.corners;
  const auto overlap = [&](size_t axis) {
    return std::min(p[axis + 2], q[axis + 2]) - std::max(p[axis], q[axis]);
  };
  const double either = overlap(0) * overlap(1) / ratio;
  for (size_t corner = 0; corner < 4; ++corner) {
    const double outwards = corner < 2 ? -1 : 1;
    const size_t across = 1 - (corner % 2);
    const double limits =
        p[corner] == q[corner] ? 0.5 : (outwards * (q[corner] - p[corner]) > 0 ? 1 : 0);
    const double by_shared = limits * overlap(across);
    const double by_area = p[across + 2] - p[across];
    sums[corner] += grad * outwards * (by_shared - (ratio * (by_area - by_shared))) / either;
  }
}

void iou_backward(const Backward& args) {
  const std::array boxes = {Boxes(args.inputs[0], args.params), Boxes(args.inputs[1], args.params)};
  const BoxFormat format = format_of(args.params, "format");
  for (const size_t side : {0U, 1U}) {
    if (!args.targets[side].present) continue;
    const Sink<double> target(args.targets[side]);
    const Boxes& others = boxes[1 - side];
    const InputView matrix = {{args.grads[0].dtype, {boxes[0].count, boxes[1].count}},
                              args.grads[0].data};
    const Elements grads(matrix, only_axis(side == 0 ? 1 : 0));
    parallel_each(boxes[side].count, 16 * others.count, [&](int64_t i) {
      Quad sums = {};
      Block<double> block(grads);
      for_each_block(0, others.count, [&](int64_t first, int64_t count) {
        const double* grad = block.read((i * others.count) + first, count);
        for (int64_t j = 0; j < count; ++j)
          add_iou_slopes(boxes[side][i], others[first + j], grad[j], sums);
      });
      std::ranges::copy(gradient_by(format, sums), target.at(4 * i));
    });
  }
}

void iou_reference(const KernelArgs& args) {
  const Boxes a(args.inputs[0], args.params);
  const Boxes b(args.inputs[1], args.params);
  const auto area = [](const Quad& c) {
    return std::max(c[2] - c[0], 0.0) * std::max(c[3] - c[1], 0.0);
  };
  for (int64_t i = 0; i < a.count * b.count; ++i) {
    const Quad& p = a[i / b.count].corners;
    const Quad& q = b[i % b.count].corners;
    const double shared = area(
        {std::max(p[0], q[0]), std::max(p[1], q[1]), std::min(p[2], q[2]), std::min(p[3], q[3])});
    put(args.outputs[0], i, shared > 0 ? shared / (area(p) + area(q) - shared) : 0);
  }
}

Sample sample_iou(Sampler& sampler, DType dtype) {
  const BoxFormat format = sampler.coin() ? BoxFormat::kCenter : BoxFormat::kCorner;
  const auto boxes = [&](int64_t if_large) {
    const Shape shape = sampler.size() > 0 ? Shape{if_large} : sampler.small_shape(2, 4);
    return sampler.tensor_of(dtype, shape.append({4}),
                             sample_boxes(sampler, shape.element_count(), format));
  };
  return {{boxes((sampler.size() / 200) + 1), boxes(100)}, {{"format", format_name(format)}}};
}

}  // namespace

void add_box_iou(OpList& list) {
  list.add({.name = "box_iou",
            .summary = "Intersection over union of every box of a with every box of b",
            .inputs = {{"a"}, {"b"}},
            .params = {format_param("format")},
            .dtypes = kFloatDTypes,
            .infer = infer_iou,
            .kernel = iou_kernel,
            .gradient = gradient_from<iou_backward>,
            .reference = iou_reference,
            .sample = sample_iou,
            .accuracy = Accuracy::kElementwise});
}

}  // namespace internal

Tensor box_iou(const Tensor& a, const Tensor& b, BoxFormat format) {
  return internal::call_op("box_iou", {a, b}, {{"format", internal::format_name(format)}});
}

}  // namespace tensan
