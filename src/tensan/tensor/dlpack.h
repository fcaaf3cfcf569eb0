// Sharing tensors with other libraries through DLPack, without copying. Include <dlpack/dlpack.h>
// to look inside its structures.
#pragma once

#include "tensan/tensor/tensor.h"

struct DLManagedTensor;
struct DLManagedTensorVersioned;

namespace tensan {

// Waits for the tensor, and lends its memory until the result's deleter is called. That may be on
// any thread, but before the tensor's engine is destroyed. The engine does not know what the
// borrower does with the memory. The result has the read-only flag if the tensor is read-only.
DLManagedTensorVersioned* to_dlpack_versioned(const Tensor& tensor);

// The same, in the form from before DLPack 1.0. That has no flags, so this throws Error for a
// read-only tensor.
DLManagedTensor* to_dlpack(const Tensor& tensor);

// Takes over `managed`, even if it throws. The deleter is called once no tensor or task uses the
// memory, perhaps on a worker. Throws Error unless the memory is the CPU's, is aligned, and has one
// of tensan's dtypes.
Tensor from_dlpack(DLManagedTensor* managed);

// The same for DLPack 1.x; it throws Error for any other major version. With the read-only flag,
// the result is read-only.
Tensor from_dlpack(DLManagedTensorVersioned* managed);

}  // namespace tensan
