// Presents tensors to a kernel as dense views, inside the task that declared them.
#pragma once

#include <list>
#include <span>
#include <vector>

#include "tensan/tensor/pool.h"
#include "tensan/tensor/tensor.h"

namespace tensan::internal {

// A strided tensor goes through a dense copy, which lives as long as this object.
class Operands {
 public:
  std::vector<InputView> read(std::span<const Tensor> tensors);

  // The view starts out with the tensor's contents.
  OutputView write(const Tensor& tensor);

  // Copies what the kernel wrote to dense copies back to their tensors.
  void write_back() const;

 private:
  struct Copy {
    const Tensor* tensor;
    const std::byte* data;
  };

  std::byte* dense(const Tensor& tensor);

  std::list<PoolBlock> blocks_;
  std::vector<Copy> written_;
};

}  // namespace tensan::internal
