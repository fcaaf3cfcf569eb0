// Sharing tensors with other libraries through DLPack, without copying. Include <dlpack/dlpack.h>
// to look inside a DLManagedTensor.
#pragma once

#include "tensan/tensor/tensor.h"

struct DLManagedTensor;

namespace tensan {

// Waits for the tensor, and lends its memory until the result's deleter is called. That may be on
// any thread, but before the tensor's engine is destroyed. The engine does not know what the
// borrower does with the memory.
DLManagedTensor* to_dlpack(const Tensor& tensor);

// Takes over `managed`, even if it throws. The deleter is called once no tensor or task uses the
// memory, perhaps on a worker. Throws Error unless the memory is the CPU's, is aligned, and has one
// of tensan's dtypes.
Tensor from_dlpack(DLManagedTensor* managed);

}  // namespace tensan
