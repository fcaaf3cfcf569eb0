#include "tensan/ops/support/staging.h"

#include <exception>

#include "tensan/ops/support/kernel.h"

namespace tensan::internal {
namespace {

// From a dense tensor to a dense one that has `last_axes` last.
Walk moving_last(const Shape& shape, AxisSet last_axes) {
  if (last_axes == 0) return Walk().add({shape.element_count(), 1, 1});
  const Strides strides = shape.dense_strides();
  Walk walk;
  int64_t step = shape.element_count();
  for (const bool last : {false, true}) {
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (has_axis(last_axes, axis) != last) continue;
      step /= std::max<int64_t>(shape[axis], 1);
      walk.add({shape[axis], strides[static_cast<size_t>(axis)], step});
    }
  }
  return walk;
}

void convert_in_parallel(DType from_dtype, const std::byte* from, DType to_dtype, std::byte* to,
                         int64_t count) {
  const auto convert_range = [&](int64_t first, int64_t last) {
    convert(from_dtype, from + (first * width_of(from_dtype)), to_dtype,
            to + (first * width_of(to_dtype)), last - first);
  };
  tensan::parallel_for(0, count, grain_for(1), convert_range);
}

}  // namespace

StagedInput::StagedInput(const InputView& view, DType staged_dtype, AxisSet last_axes)
    : InputView(view) {
  dtype = staged_dtype;
  if (!present) return;
  const int64_t count = count_of(view);
  if (const Walk order = moving_last(shape, last_axes); !order.is_dense()) {
    data = moved_.allocate("reordered input", count, element_bytes(view.dtype));
    order.copy_in_parallel(view.data, moved_.bytes(), element_bytes(view.dtype));
  }
  if (dtype != view.dtype) {
    converted_.allocate("converted input", count, element_bytes(dtype));
    convert_in_parallel(view.dtype, data, dtype, converted_.bytes(), count);
    data = converted_.bytes();
  }
}

StagedOutput::StagedOutput(const OutputView& view, DType staged_dtype, AxisSet last_axes)
    : OutputView(view),
      target_dtype_(view.dtype),
      target_(view.data),
      order_(moving_last(view.shape, last_axes)),
      exceptions_(std::uncaught_exceptions()) {
  dtype = staged_dtype;
  if (!present) return;
  if (!order_.is_dense()) {
    data = moved_.allocate("reordered output", count_of(view), element_bytes(view.dtype));
  }
  if (dtype != view.dtype) {
    data = converted_.allocate("converted output", count_of(view), element_bytes(dtype));
  }
}

StagedOutput::~StagedOutput() {
  if (std::uncaught_exceptions() > exceptions_) return;
  std::byte* moved = moved_.bytes();
  if (converted_.bytes() != nullptr) {
    convert_in_parallel(dtype, data, target_dtype_, moved != nullptr ? moved : target_,
                        order_.size());
  }
  if (moved != nullptr) {
    order_.backwards().copy_in_parallel(moved, target_, element_bytes(target_dtype_));
  }
}

void convert_all(const InputView& from, const OutputView& to) {
  convert_in_parallel(from.dtype, from.data, to.dtype, to.data, count_of(to));
}

}  // namespace tensan::internal
