#include "tensan/ops/indexing/family.h"
#include "tensan/ops/indexing/indexing.h"
#include "tensan/ops/support/totals.h"

namespace tensan {
namespace internal {
namespace {

enum CopyInput : uint8_t { kOld, kIndex, kNew };

// Calls visitor(input, from, to, length) for each row of the result, in parallel. `from` is where
// the row starts in that input. Each row's source is chosen before any copying, which makes
// repeated indices deterministic.
template <class Visitor>
void for_each_row(std::span<const InputView> inputs, const Visitor& visitor) {
  const int64_t rows = inputs[kOld].shape[0];
  const Indices index(inputs[kIndex], "index", rows, OutOfRange::kRefuse);
  if (count_of(inputs[kOld]) == 0) return;

  constexpr int64_t kKept = -1;
  const int64_t length = count_of(inputs[kOld]) / rows;
  const int64_t most = std::min(rows, window_length(inputs[kOld], sizeof(int64_t)));
  const Scratch<int64_t> sources("sources", most);
  for (int64_t first = 0; first < rows; first += most) {
    const int64_t count = std::min(most, rows - first);
    std::fill_n(sources.data(), count, kKept);
    for (int64_t i = 0; i < index.size(); ++i) {
      if (const int64_t row = index[i] - first; row >= 0 && row < count) sources[row] = i;
    }
    parallel_each(count, length, [&](int64_t i) {
      const bool kept = sources[i] == kKept;
      const int64_t row = first + i;
      visitor(kept ? kOld : kNew, (kept ? row : sources[i]) * length, row * length, length);
    });
  }
}

void index_copy_kernel(const KernelArgs& args) {
  const OutputView& output = args.outputs[0];
  const Elements old(args.inputs[kOld]);
  const Elements rows(args.inputs[kNew]);
  const Elements results(output);
  for_each_row(args.inputs, [&](CopyInput input, int64_t from, int64_t to, int64_t length) {
    (input == kOld ? old : rows).copy(from, length, results.at(to));
  });
}

// Each row's gradient goes to the one row that it came from. Under kAdd no other row is touched.
void index_copy_gradient(const GradientArgs& args) {
  for (const auto& [request, view] : args.input_grads) {
    if (request == GradRequest::kWrite) clear(view);
  }
  const InputView& grad = args.output_grads[0];
  for_each_row(args.inputs, [&](CopyInput input, int64_t from, int64_t to, int64_t length) {
    const auto& [request, view] = args.input_grads[input];
    if (request == GradRequest::kWrite) copy_elements(grad, to, view, from, length);
    if (request == GradRequest::kAdd)
      accumulate(view.dtype, address(grad, to), 1, address(view, from), 1, length);
  });
}

void index_copy_reference(const KernelArgs& args) {
  const InputView& old = args.inputs[kOld];
  const int64_t length = old.shape.drop_first(1).element_count();
  copy_elements(old, 0, args.outputs[0], 0, count_of(old));
  for (int64_t i = 0; i < count_of(args.inputs[kIndex]); ++i) {
    const int64_t row = get(args.inputs[kIndex], i).integer();
    copy_elements(args.inputs[kNew], i * length, args.outputs[0], row * length, length);
  }
}

Sample sample_index_copy(Sampler& sampler, DType dtype) {
  const Shape shape = sampler.shape(1);
  const int64_t count = shape[0] == 0 ? 0 : sampler.extent(shape[0] + 2);
  const Shape index = count == 1 && sampler.coin() ? Shape{} : Shape{count};
  return {{sampler.tensor(dtype, shape), sampler.indices(index, shape[0]),
           sampler.tensor(dtype, shape.with(0, count))}};
}

Sample sample_bad_row(Sampler& sampler, DType dtype) {
  return {{sampler.tensor(dtype, {3}), Tensor::full(DType::kInt64, {1}, sampler.coin() ? -1 : 3),
           sampler.tensor(dtype, {1})}};
}

}  // namespace

void add_index_copy(OpList& list) {
  list.add({.name = "index_copy",
            .summary = "A copy of old with row index[i] replaced by new[i]",
            .inputs = {{"old"}, {"index", InputRole::kIndex}, {"new"}},
            .dtypes = kAnyDType,
            .infer = [](InputSpecs inputs,
                        const Params&) { return infer_slice_update(inputs, 0, "old", "new"); },
            .kernel = index_copy_kernel,
            .gradient = index_copy_gradient,
            .reference = index_copy_reference,
            .sample = sample_index_copy,
            .sample_invalid = sample_bad_row,
            .accuracy = Accuracy::kExact});
}

}  // namespace internal

Tensor index_copy(const Tensor& old, const Tensor& index, const Tensor& rows) {
  return internal::call_op("index_copy", {old, index, rows});
}

}  // namespace tensan
