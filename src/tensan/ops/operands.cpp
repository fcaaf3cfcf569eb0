#include "tensan/ops/operands.h"

namespace tensan::internal {

std::byte* Operands::dense(const Tensor& tensor) {
  if (tensor.is_contiguous()) return tensor.raw_data();
  std::byte* copy = blocks_.emplace_back(tensor.spec().size_bytes()).data();
  copy_strided(tensor.spec(), tensor.raw_data(), tensor.strides(), copy,
               tensor.shape().dense_strides());
  return copy;
}

std::vector<InputView> Operands::read(std::span<const Tensor> tensors) {
  std::vector<InputView> views;
  views.reserve(tensors.size());
  for (const Tensor& tensor : tensors) views.push_back({tensor.spec(), dense(tensor)});
  return views;
}

OutputView Operands::write(const Tensor& tensor) {
  std::byte* data = dense(tensor);
  if (!tensor.is_contiguous()) written_.push_back({&tensor, data});
  return {tensor.spec(), data};
}

void Operands::write_back() const {
  for (const auto& [tensor, data] : written_) {
    copy_strided(tensor->spec(), data, tensor->shape().dense_strides(), tensor->raw_data(),
                 tensor->strides());
  }
}

}  // namespace tensan::internal
