#include "tensan/tensor/dlpack.h"

#include <dlpack/dlpack.h>

#include <algorithm>
#include <memory>

#include "tensan/diag/fail.h"
#include "tensan/tensor/access.h"

namespace tensan {
namespace {

using internal::fail;

DLDataType dlpack_type(DType dtype) {
  constexpr uint8_t kBoolCode = 6;  // kDLBool, from DLPack 0.8.
  uint8_t code = kBoolCode;
  switch (internal::numpy_kind(dtype)) {
    case 'i': code = kDLInt; break;
    case 'u': code = kDLUInt; break;
    case 'f': code = kDLFloat; break;
    case 'c': code = kDLComplex; break;
    default: break;
  }
  return {.code = code, .bits = static_cast<uint8_t>(8 * element_bytes(dtype)), .lanes = 1};
}

DType dtype_from(DLDataType type) {
  for (const DType dtype : kAllDTypes) {
    const DLDataType known = dlpack_type(dtype);
    if (known.code == type.code && known.bits == type.bits && type.lanes == 1) return dtype;
  }
  fail("no dtype has DLPack's code {} with {} bits and {} lanes", type.code, type.bits, type.lanes);
}

struct Export {
  Tensor tensor;
  Strides extents = {};
  Strides strides = tensor.strides();
  DLManagedTensor managed = {};
};

void delete_export(DLManagedTensor* managed) { delete static_cast<Export*>(managed->manager_ctx); }

struct CallDeleter {
  void operator()(DLManagedTensor* managed) const {
    if (managed->deleter != nullptr) managed->deleter(managed);
  }
};
using Import = std::unique_ptr<DLManagedTensor, CallDeleter>;

Shape shape_of(const DLTensor& source) {
  if (source.ndim < 0 || (source.ndim > 0 && source.shape == nullptr)) {
    fail("expected a shape of {} axes, got none", source.ndim);
  }
  return Shape(std::span(source.shape, static_cast<size_t>(source.ndim)));
}

Tensor import_memory(Import managed) {
  const DLTensor& source = managed->dl_tensor;
  if (source.device.device_type != kDLCPU) {
    fail("expected the CPU's memory, got device type {}",
         static_cast<int>(source.device.device_type));
  }
  const TensorSpec spec = {dtype_from(source.dtype), shape_of(source)};
  if (spec.size_bytes() == 0) return Tensor::empty(spec.dtype, spec.shape);
  if (source.data == nullptr) fail("expected data for {}, got a null pointer", to_string(spec));

  // The elements lie from `lowest` to `highest`, counted from the one at index (0, 0, ...).
  Strides strides = spec.shape.dense_strides();
  int64_t lowest = 0;
  int64_t highest = 0;
  for (size_t axis = 0; axis < spec.shape.extents().size(); ++axis) {
    const int64_t extent = spec.shape.extents()[axis];
    if (source.strides != nullptr && extent > 1) strides[axis] = source.strides[axis];
    int64_t& bound = strides[axis] < 0 ? lowest : highest;
    bound = checked_add(bound, checked_multiply(strides[axis], extent - 1));
  }
  const int64_t count = checked_add(checked_add(highest, checked_multiply(lowest, -1)), 1);
  const size_t size_bytes = TensorSpec{spec.dtype, {count}}.size_bytes();
  std::byte* start = static_cast<std::byte*>(source.data) + source.byte_offset +
                     (lowest * static_cast<int64_t>(element_bytes(spec.dtype)));
  const Tensor whole = Tensor::wrap(
      spec.dtype, {count}, {start, size_bytes}, [owner = std::move(managed)] {},
      to_string(spec) + " from DLPack");
  return internal::TensorAccess::view(whole, spec.shape, strides, -lowest);
}

}  // namespace

DLManagedTensor* to_dlpack(const Tensor& tensor) {
  tensor.wait();
  auto lent = std::make_unique<Export>(Export{tensor});
  std::ranges::copy(tensor.shape().extents(), lent->extents.begin());
  lent->managed = {.dl_tensor = {.data = tensor.raw_data(),
                                 .device = {kDLCPU, 0},
                                 .ndim = tensor.shape().rank(),
                                 .dtype = dlpack_type(tensor.dtype()),
                                 .shape = lent->extents.data(),
                                 .strides = lent->strides.data(),
                                 .byte_offset = 0},
                   .manager_ctx = lent.get(),
                   .deleter = delete_export};
  return &lent.release()->managed;
}

Tensor from_dlpack(DLManagedTensor* managed) {
  if (managed == nullptr) fail("from_dlpack: expected a tensor, got a null pointer");
  Import owner(managed);
  // Our own tensor comes back with its variable, so that its tasks stay in order.
  if (managed->deleter == delete_export) return static_cast<Export*>(managed->manager_ctx)->tensor;
  try {
    return import_memory(std::move(owner));
  } catch (const Error& error) {
    throw error.in_context("from_dlpack");
  }
}

}  // namespace tensan
