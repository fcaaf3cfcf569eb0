// Presents tensors to a kernel as views, inside the task that declared them.
#pragma once

#include <list>
#include <span>
#include <string_view>
#include <vector>

#include "tensan/ops/call.h"
#include "tensan/tensor/pool.h"
#include "tensan/tensor/tensor.h"

namespace tensan::internal {

// The tensor's spec. For an undefined tensor, one that is not `present`.
TensorSpec spec_of(const Tensor& tensor);

// Throws Error unless the tensor is as expected.
void check_operand(const Tensor& tensor, const TensorSpec& expected, std::string_view name);

// Appends the engine variable of each defined tensor to `vars`.
void declare(VarList& vars, std::span<const Tensor> tensors);

enum class Strided : uint8_t { kCopy, kKeep };

// Under kCopy, a strided tensor goes through a dense copy, which lives as long as this object.
class Operands {
 public:
  Operands() = default;

  // Also copies a tensor that lacks the alignment or the padding that the record is promised.
  explicit Operands(const OpRecord& record)
      : alignment_bytes_(record.alignment_bytes), padding_bytes_(record.readable_padding_bytes) {}

  std::vector<InputView> read(std::span<const Tensor> tensors, Strided strided = Strided::kCopy);

  // The call's inputs, as dense copies unless the operator accepts strided views.
  std::vector<InputView> read_inputs(const OpCall& call);

  // The view starts out with the tensor's contents.
  OutputView write(const Tensor& tensor, Strided strided = Strided::kCopy);

  // Copies what the kernel wrote to dense copies back to their tensors.
  void write_back() const;

 private:
  struct Copy {
    const Tensor* tensor;
    const std::byte* data;
  };

  std::byte* dense(const Tensor& tensor);

  size_t alignment_bytes_ = 1;
  size_t padding_bytes_ = 0;
  std::list<PoolBlock> blocks_;
  std::vector<Copy> written_;
};

}  // namespace tensan::internal
