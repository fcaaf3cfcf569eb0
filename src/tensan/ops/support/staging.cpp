#include "tensan/ops/support/staging.h"

#include <exception>

#include "tensan/ops/support/kernel.h"

namespace tensan::internal {
namespace {

void convert_in_parallel(DType from_dtype, const std::byte* from, DType to_dtype, std::byte* to,
                         int64_t count) {
  convert_all({{from_dtype, {count}}, from}, {{to_dtype, {count}}, to});
}

}  // namespace

StagedInput::StagedInput(const InputView& view, DType staged_dtype, AxisSet last_axes)
    : InputView(view) {
  dtype = staged_dtype;
  strides = nullptr;
  if (!present) return;
  const int64_t count = count_of(view);
  if (const Walk order = moving_last(view, last_axes); !order.is_dense()) {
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
      order_(moving_last(as_input(view), last_axes)),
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

}  // namespace tensan::internal
