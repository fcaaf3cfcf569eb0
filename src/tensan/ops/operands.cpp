#include "tensan/ops/operands.h"

#include <algorithm>

#include "tensan/base/memory.h"
#include "tensan/diag/fail.h"
#include "tensan/ops/builtin.h"
#include "tensan/tensor/walk.h"

namespace tensan::internal {

TensorSpec spec_of(const Tensor& tensor) {
  return tensor.defined() ? tensor.spec() : TensorSpec{DType::kBool, {0}, /*present=*/false};
}

void check_operand(const Tensor& tensor, const TensorSpec& expected, std::string_view name) {
  if (tensor.defined() && tensor.spec() == expected) return;
  fail("expected {} to be {}, got {}", name, to_string(expected),
       tensor.defined() ? to_string(tensor.spec()) : "an undefined tensor");
}

void declare(VarList& vars, std::span<const Tensor> tensors) {
  for (const Tensor& tensor : tensors) {
    if (tensor.defined()) vars.push_back(tensor.var());
  }
}

std::byte* Operands::dense(const Tensor& tensor) {
  if (!tensor.defined()) return nullptr;
  const auto bytes_to_align = [&](const std::byte* data) {
    return (alignment_bytes_ - (address_of(data) % alignment_bytes_)) % alignment_bytes_;
  };
  std::byte* const own = tensor.raw_data();
  if (tensor.is_contiguous() && padding_bytes_ == 0 && bytes_to_align(own) == 0) return own;
  const size_t size_bytes = tensor.spec().size_bytes();
  const size_t slack_bytes = alignment_bytes_ > kAlignmentBytes ? alignment_bytes_ : 0;
  std::byte* copy = blocks_.emplace_back(size_bytes + padding_bytes_ + slack_bytes).data();
  copy += bytes_to_align(copy);
  std::fill_n(copy + size_bytes, padding_bytes_, std::byte{0});
  Walk::gathering(tensor.shape(), tensor.strides())
      .copy_in_parallel(own, copy, element_bytes(tensor.dtype()));
  return copy;
}

std::vector<InputView> Operands::read(std::span<const Tensor> tensors, Strided strided) {
  std::vector<InputView> views;
  views.reserve(tensors.size());
  for (const Tensor& tensor : tensors) {
    if (strided == Strided::kKeep && tensor.defined() && !tensor.is_contiguous()) {
      views.push_back({tensor.spec(), tensor.raw_data(), tensor.strides().data()});
    } else {
      views.push_back({spec_of(tensor), dense(tensor)});
    }
  }
  return views;
}

std::vector<InputView> Operands::read_inputs(const OpCall& call) {
  const bool needs_dense = strided_views(call.record()) == StridedViews::kNone;
  return read(call.inputs(), needs_dense ? Strided::kCopy : Strided::kKeep);
}

OutputView Operands::write(const Tensor& tensor, Strided strided) {
  if (strided == Strided::kKeep && !tensor.is_contiguous())
    return {tensor.spec(), tensor.raw_data(), tensor.strides().data()};
  std::byte* data = dense(tensor);
  if (data != tensor.raw_data()) written_.push_back({&tensor, data});
  return {tensor.spec(), data};
}

void Operands::write_back() const {
  for (const auto& [tensor, data] : written_) {
    Walk(tensor->shape(), tensor->shape().dense_strides(), tensor->strides())
        .copy_in_parallel(data, tensor->raw_data(), element_bytes(tensor->dtype()));
  }
}

}  // namespace tensan::internal
