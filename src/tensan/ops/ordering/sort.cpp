// sort, argsort and topk.

#include "tensan/ops/ordering/ordering.h"
#include "tensan/ops/ordering/ranking.h"
#include "tensan/ops/support/kernel.h"
#include "tensan/ops/support/plain.h"

namespace tensan {
namespace internal {
namespace {

enum class Ordering : uint8_t { kSort, kArgsort, kTopk };

// All three operators take the first `count` elements of each line along the axis, in some order.
struct Selection {
  Selection(Ordering ordering, const Shape& input, const Params& params) : shape(input) {
    axis = axis_or_flatten(shape, params);
    count = ordering == Ordering::kTopk ? params.integer("k") : shape[axis];
    descending = ordering == Ordering::kTopk && params.flag("largest");
  }

  Shape result() const { return shape.with(axis, count); }
  Rows rows() const { return {shape, only_axis(axis)}; }

  // The view's elements, one line after another. If the input is flattened or has no axis, that is
  // just row-major order.
  template <class View>
  Elements lines_of(const View& view) const {
    return Elements(view, shape.rank() > 1 ? only_axis(axis) : 0);
  }

  Shape shape;
  int axis;
  int64_t count;
  bool descending;
};

template <Ordering kOrdering>
Specs infer_ordering(InputSpecs inputs, const Params& params) {
  if (kOrdering == Ordering::kSort && !params.is_none("axis")) expect_rank(inputs[0], "a", 1);
  const Selection selection(kOrdering, inputs[0].shape, params);
  if (const int64_t most = selection.shape[selection.axis];
      selection.count < 0 || selection.count > most) {
    fail("expected k to be from 0 to {} for shape {}, got {}", most, to_string(inputs[0].shape),
         selection.count);
  }
  if (kOrdering != Ordering::kTopk) {
    return {{kOrdering == Ordering::kSort ? inputs[0].dtype : DType::kInt64, selection.result()}};
  }
  const Shape shape =
      inputs[0].shape.rank() == 0 && selection.count == 1 ? Shape{} : selection.result();
  return {{inputs[0].dtype, shape}, {DType::kInt64, shape}};
}

// Copies element `first` + places[i] of a tensor to element i of an array, or the other way.
template <size_t kBytes, bool kToTensor>
void move_by_places(const Elements& tensor, int64_t first, int64_t step_bytes,
                    std::span<const int64_t> places, std::byte* array) {
  std::byte* line = tensor.at(first);
  for (const int64_t place : places) {
    std::byte* element = step_bytes != 0 ? line + (place * step_bytes) : tensor.at(first + place);
    kToTensor ? std::memcpy(element, array, kBytes) : std::memcpy(array, element, kBytes);
    array += kBytes;
  }
}

// The bytes from one element of a line to the next, or 0 if that is not constant.
int64_t line_step_bytes(const Selection& selection, const InputView& view) {
  if (selection.shape != view.shape) return view.strides == nullptr ? width_of(view.dtype) : 0;
  return strides_of(view)[view.shape.position(selection.axis)] * width_of(view.dtype);
}

using LineBlock = std::array<int64_t, kBlockLength>;  // Room for any dtype that has an order.

void select_first(Ordering ordering, const KernelArgs& args) {
  const InputView& input = args.inputs[0];
  const Selection selection(ordering, input.shape, args.params);
  const Rows rows = selection.rows();
  const Elements x = selection.lines_of(input);
  const Elements values = selection.lines_of(args.outputs[0]);
  const Elements indices = selection.lines_of(args.outputs.back());
  const int64_t step_bytes = line_step_bytes(selection, input);
  const auto pick =
      visit<kOrderedDTypes>(input.dtype, []<class T> { return move_by_places<sizeof(T), false>; });
  rank_rows(x, rows, selection.count, selection.descending,
            [&](int64_t row, int64_t first, std::span<const int64_t> places) {
              const int64_t start = (row * selection.count) + first;
              if (ordering != Ordering::kSort)
                indices.write(start, std::ssize(places), DType::kInt64, places.data());
              if (ordering == Ordering::kArgsort) return;
              LineBlock block;
              pick(x, row * rows.length, step_bytes, places,
                   reinterpret_cast<std::byte*>(block.data()));
              values.write(start, std::ssize(places), input.dtype, block.data());
            });
}

template <Ordering kOrdering>
void select_backward(const Backward& args) {
  const OutputView& target = args.targets[0];
  const Selection selection(kOrdering, target.shape, args.params);
  const Rows rows = selection.rows();
  const Elements grads = selection.lines_of(args.grads[0]);
  const Elements targets = selection.lines_of(target);
  const int64_t step_bytes = line_step_bytes(selection, as_input(target));
  const auto put_back =
      visit<kFloatDTypes>(target.dtype, []<class T> { return move_by_places<sizeof(T), true>; });
  clear(target);
  rank_rows(selection.lines_of(args.inputs[0]), rows, selection.count, selection.descending,
            [&](int64_t row, int64_t first, std::span<const int64_t> places) {
              LineBlock block;
              grads.read((row * selection.count) + first, std::ssize(places), target.dtype,
                         block.data());
              put_back(targets, row * rows.length, step_bytes, places,
                       reinterpret_cast<std::byte*>(block.data()));
            });
}

void select_plainly(Ordering ordering, const KernelArgs& args) {
  const Selection selection(ordering, args.inputs[0].shape, args.params);
  const auto lines = groups_along(selection.shape, only_axis(selection.axis));
  const auto results = groups_along(selection.result(), only_axis(selection.axis));
  for (size_t line = 0; line < lines.size(); ++line) {
    std::vector<Number> values;
    std::vector<size_t> order;
    for (const int64_t index : lines[line]) {
      order.push_back(values.size());
      values.push_back(get(args.inputs[0], index));
    }
    const auto precedes = [&](size_t i, size_t j) {
      if (selection.descending) std::swap(i, j);
      return values[i] < values[j] || (values[j].is_nan() && !values[i].is_nan());
    };
    std::sort(order.begin(), order.end(),
              [&](size_t i, size_t j) { return precedes(i, j) || (i < j && !precedes(j, i)); });
    for (size_t i = 0; i < results[line].size(); ++i) {
      if (ordering != Ordering::kArgsort) put(args.outputs[0], results[line][i], values[order[i]]);
      if (ordering != Ordering::kSort)
        put(args.outputs.back(), results[line][i], static_cast<int64_t>(order[i]));
    }
  }
}

template <Ordering kOrdering>
Sample sample_ordering(Sampler& sampler, DType dtype) {
  const Shape shape = sampler.shape(kOrdering == Ordering::kSort ? 1 : 0);
  const int64_t axis = sampler.axis(shape);
  Sample sample = {{sampler.tensor(dtype, shape, Specials::kExtreme)}, {{"axis", axis}}};
  if (kOrdering == Ordering::kTopk) {
    const int64_t extent = shape.rank() == 0 ? 1 : shape[static_cast<int>(axis)];
    sample.params.set("k",
                      shape.rank() == 0
                          ? 1
                          : sampler.extent(sampler.coin() ? extent : std::min<int64_t>(extent, 2)));
    sample.params.set("largest", sampler.coin());
  } else if (sampler.one_in(6)) {
    sample.params.set("axis", {});
  }
  return sample;
}

template <Ordering kOrdering>
OpRecord& add_ordering(OpList& list, const char* name, const char* summary) {
  list.add({.name = name,
            .summary = summary,
            .inputs = {{"a"}},
            .params = {ParamSpec::optional("axis", ParamType::kInteger, -1)},
            .dtypes = kOrderedDTypes,
            .infer = infer_ordering<kOrdering>,
            .kernel = [](const KernelArgs& args) { select_first(kOrdering, args); },
            .gradient = kOrdering == Ordering::kArgsort ? nullptr
                                                        : gradient_from<select_backward<kOrdering>>,
            .reference = [](const KernelArgs& args) { select_plainly(kOrdering, args); },
            .sample = sample_ordering<kOrdering>,
            .accuracy = Accuracy::kExact});
  return list.records.back();
}

}  // namespace

void add_ordering_ops(OpList& list) {
  add_ordering<Ordering::kSort>(list, "sort",
                                "Each line in ascending order, stably, with NaN last");
  add_ordering<Ordering::kArgsort>(list, "argsort", "The indices that would sort each line");
  OpRecord& topk = add_ordering<Ordering::kTopk>(
      list, "topk", "The k largest or smallest of each line, best first");
  topk.outputs = {"values", "indices"};
  topk.params = {ParamSpec::required("k", ParamType::kInteger),
                 {"axis", -1},
                 {"largest", true},
                 {"sorted", true}};
}

}  // namespace internal

Tensor sort(const Tensor& a, std::optional<Integer> axis) {
  return internal::call_op("sort", {a}, {{"axis", axis}});
}
Tensor argsort(const Tensor& a, std::optional<Integer> axis) {
  return internal::call_op("argsort", {a}, {{"axis", axis}});
}

TopK topk(const Tensor& input, Integer k, Integer axis, bool largest) {
  const std::vector<Tensor> outputs =
      internal::call_for_all("topk", {input}, {{"k", k}, {"axis", axis}, {"largest", largest}});
  return {outputs[0], outputs[1]};
}

}  // namespace tensan
