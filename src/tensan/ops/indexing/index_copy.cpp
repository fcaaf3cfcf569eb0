#include <algorithm>

#include "tensan/diag/fail.h"
#include "tensan/engine/parallel_for.h"
#include "tensan/ops/builtin.h"
#include "tensan/ops/call.h"
#include "tensan/ops/indexing/indexing.h"
#include "tensan/ops/kernel_support.h"
#include "tensan/ops/registry.h"
#include "tensan/ops/sampler.h"
#include "tensan/tensor/workspace.h"

namespace tensan {
namespace internal {
namespace {

enum Input : uint8_t { kOld, kIndex, kNew };

constexpr int64_t kKept = -1;

std::vector<TensorSpec> infer(std::span<const TensorSpec> inputs, const Params& /*params*/) {
  const Shape& old = inputs[kOld].shape;
  const Shape& index = inputs[kIndex].shape;
  if (old.rank() == 0) fail("expected old to have at least 1 axis, got shape ()");
  if (index.rank() > 1)
    fail("expected index to have at most 1 axis, got shape {}", to_string(index));
  if (const Shape expected = old.with(0, index.element_count()); inputs[kNew].shape != expected) {
    fail("expected new to have shape {}, one row of old for each index, got {}",
         to_string(expected), to_string(inputs[kNew].shape));
  }
  return {inputs[kOld]};
}

// Calls visitor(i, index[i]) in order, having checked that each is one of `rows` rows.
template <class Visitor>
void for_each_index(const InputView& index, int64_t rows, const Visitor& visitor) {
  visit<kIndexDTypes>(index.dtype, [&]<class T> {
    int64_t position = 0;
    for (const int64_t row : index.elements<T>()) {
      if (row < 0 || row >= rows) {
        fail("index[{}] is {}, which is out of range for {} rows", position, row, rows);
      }
      visitor(position++, row);
    }
  });
}

// Calls visitor(row, source, row length) for each row of the result, in parallel. `source` is the
// row of `new` that it comes from, or kKept. Settling the winners first is what makes repeated
// indices deterministic.
template <class Visitor>
void for_each_row(std::span<const InputView> inputs, const Visitor& visitor) {
  const Shape& shape = inputs[kOld].shape;
  const int64_t rows = shape[0];
  if (shape.element_count() == 0) return for_each_index(inputs[kIndex], rows, [](auto, auto) {});

  WorkspaceLayout layout;
  const auto slice = layout.add<int64_t>("sources", rows);
  const Workspace workspace(layout);
  const std::span<int64_t> sources = workspace[slice];
  std::ranges::fill(sources, kKept);
  for_each_index(inputs[kIndex], rows, [&](int64_t i, int64_t row) { at(sources, row) = i; });

  const int64_t length = shape.element_count() / rows;
  tensan::parallel_for(0, rows, grain_for(length), [&](int64_t first, int64_t last) {
    for (int64_t row = first; row < last; ++row) visitor(row, at(sources, row), length);
  });
}

void kernel(const KernelArgs& args) {
  const auto old = args.inputs[kOld].bytes();
  const auto fresh = args.inputs[kNew].bytes();
  const auto result = args.outputs[0].bytes();
  const auto width = static_cast<int64_t>(element_bytes(args.outputs[0].dtype));
  for_each_row(args.inputs, [&](int64_t row, int64_t source, int64_t length) {
    const int64_t size = length * width;
    std::ranges::copy(source == kKept ? block(old, row, size) : block(fresh, source, size),
                      block(result, row, size).begin());
  });
}

template <class T>
void typed_gradient(const GradientArgs& args) {
  const auto incoming = args.output_grads[0].elements<T>();
  for (const GradView& grad : args.input_grads) {
    if (grad.request == GradRequest::kWrite) std::ranges::fill(grad.view.bytes(), std::byte{});
  }
  // Each row's gradient goes to the one row that it came from. No other row is touched.
  for_each_row(args.inputs, [&](int64_t row, int64_t source, int64_t length) {
    const GradView& grad = args.input_grads[source == kKept ? kOld : kNew];
    if (grad.request == GradRequest::kNull) return;
    const auto from = block(incoming, row, length);
    const auto to = block(grad.view.elements<T>(), source == kKept ? row : source, length);
    if (grad.request == GradRequest::kWrite) {
      std::ranges::copy(from, to.begin());
    } else {
      std::ranges::transform(from, to, to.begin(), [](T a, T b) { return static_cast<T>(a + b); });
    }
  });
}

void gradient(const GradientArgs& args) {
  visit<kFloatDTypes>(args.inputs[kOld].dtype, [&]<class T> { typed_gradient<T>(args); });
}

void reference(const KernelArgs& args) {
  const InputView& old = args.inputs[kOld];
  const auto result = args.outputs[0].bytes();
  const auto size =
      static_cast<int64_t>(TensorSpec{old.dtype, old.shape.drop_first(1)}.size_bytes());
  std::ranges::copy(old.bytes(), result.begin());
  for_each_index(args.inputs[kIndex], old.shape[0], [&](int64_t i, int64_t row) {
    std::ranges::copy(block(args.inputs[kNew].bytes(), i, size), block(result, row, size).begin());
  });
}

Sample sample(Sampler& sampler, DType dtype) {
  const bool large = sampler.rarely(128);  // Enough for several chunks.
  const int64_t rows = large ? sampler.between(600, 700) : sampler.between(0, 12);
  const int64_t count = rows == 0 ? 0 : sampler.between(0, large ? 100 : 16);
  const Shape row = large ? Shape{65} : sampler.shape(2, 5);
  const Shape index = count == 1 && sampler.coin() ? Shape{} : Shape{count};
  return {{sampler.tensor(dtype, Shape{rows}.append(row)), sampler.indices(index, rows),
           sampler.tensor(dtype, Shape{count}.append(row))}};
}

}  // namespace

OpRecord index_copy_record() {
  return {.name = "index_copy",
          .summary = "A copy of old with row index[i] replaced by new[i]",
          .inputs = {{"old"}, {"index", InputRole::kIndex}, {"new"}},
          .outputs = {"out"},
          .dtypes = kAnyDType,
          .infer = infer,
          .kernel = kernel,
          .gradient = gradient,
          .reference = reference,
          .sample = sample};
}

}  // namespace internal

Tensor index_copy(const Tensor& old, const Tensor& index, const Tensor& rows) {
  return OpCall(find_op("index_copy"), {old, index, rows}).run()[0];
}

}  // namespace tensan
