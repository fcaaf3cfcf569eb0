#include "tensan/tensor/dlpack.h"

#include <algorithm>
#include <memory>

#include "tensan/diag/fail.h"
#include "tensan/tensor/access.h"
#include "tensan/tensor/dlpack_abi.h"

namespace tensan {
namespace {

using internal::fail;

// Later minor versions add dtypes, devices and flags that tensan's exports do not use.
constexpr DLPackVersion kDlpackVersion = {.major = 1, .minor = 0};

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

// `Managed` is DLManagedTensor or DLManagedTensorVersioned.
template <class Managed>
struct Export {
  static Export* of(Managed* lent) { return static_cast<Export*>(lent->manager_ctx); }
  static void destroy(Managed* lent) { delete of(lent); }

  Tensor tensor;
  Strides extents = {};
  Strides strides = tensor.strides();
  Managed managed = {};  // NOLINT(bugprone-invalid-enum-default-initialization): lend() fills it.
};

// DLPack wants no data pointer for an empty tensor, and from 1.2 on it wants strides for every one.
template <class Managed>
Managed* lend(const Tensor& tensor) {
  tensor.wait();
  auto lent = std::make_unique<Export<Managed>>(Export<Managed>{tensor});
  std::ranges::copy(tensor.shape().extents(), lent->extents.begin());
  lent->managed.dl_tensor = {
      .data = tensor.shape().element_count() > 0 ? tensor.raw_data() : nullptr,
      .device = {kDLCPU, 0},
      .ndim = tensor.shape().rank(),
      .dtype = dlpack_type(tensor.dtype()),
      .shape = lent->extents.data(),
      .strides = lent->strides.data(),
      .byte_offset = 0};
  lent->managed.manager_ctx = lent.get();
  lent->managed.deleter = Export<Managed>::destroy;
  return &lent.release()->managed;
}

struct CallDeleter {
  template <class Managed>
  void operator()(Managed* managed) const {
    if (managed->deleter != nullptr) managed->deleter(managed);
  }
};
template <class Managed>
using Import = std::unique_ptr<Managed, CallDeleter>;

Shape shape_of(const DLTensor& source) {
  if (source.ndim < 0 || (source.ndim > 0 && source.shape == nullptr)) {
    fail("expected a shape of {} axes, got none", source.ndim);
  }
  return Shape(std::span(source.shape, static_cast<size_t>(source.ndim)));
}

template <class Managed>
Tensor import_memory(Import<Managed> managed) {
  const DLTensor& source = managed->dl_tensor;
  if (source.device.device_type != kDLCPU) {
    fail("expected the CPU's memory, got device type {}",
         static_cast<int>(source.device.device_type));
  }
  const TensorSpec spec = {dtype_from(source.dtype), shape_of(source)};
  if (spec.size_bytes() == 0) return Tensor::empty(spec.dtype, spec.shape);
  if (source.data == nullptr) fail("expected data for {}, got a null pointer", to_string(spec));

  // Null strides mean row-major order. DLPack 1.2 forbids them, but gives them no other meaning.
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

template <class Managed>
Import<Managed> take_over(Managed* managed) {
  if (managed == nullptr) fail("from_dlpack: expected a tensor, got a null pointer");
  return Import<Managed>(managed);
}

template <class Managed>
Tensor import_tensor(Import<Managed> managed) {
  // Our own tensor comes back with its variable, so that its tasks stay in order.
  if (managed->deleter == Export<Managed>::destroy)
    return Export<Managed>::of(managed.get())->tensor;
  try {
    return import_memory(std::move(managed));
  } catch (const Error& error) {
    throw error.in_context("from_dlpack");
  }
}

}  // namespace

DLManagedTensorVersioned* to_dlpack_versioned(const Tensor& tensor) {
  auto* managed = lend<DLManagedTensorVersioned>(tensor);
  managed->version = kDlpackVersion;
  managed->flags = tensor.is_read_only() ? DLPACK_FLAG_BITMASK_READ_ONLY : 0;
  return managed;
}

DLManagedTensor* to_dlpack(const Tensor& tensor) {
  if (tensor.is_read_only())
    fail(
        "to_dlpack: the tensor is read-only, which only to_dlpack_versioned can tell the borrower");
  return lend<DLManagedTensor>(tensor);
}

Tensor from_dlpack(DLManagedTensor* managed) { return import_tensor(take_over(managed)); }

Tensor from_dlpack(DLManagedTensorVersioned* managed) {
  Import<DLManagedTensorVersioned> owner = take_over(managed);
  // In another major version, only the version and the deleter are safe to read.
  if (const DLPackVersion version = managed->version; version.major != kDlpackVersion.major) {
    fail("from_dlpack: expected DLPack {}.x, got {}.{}", kDlpackVersion.major, version.major,
         version.minor);
  }
  const bool is_read_only = (managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0;
  const Tensor tensor = import_tensor(std::move(owner));
  return is_read_only ? internal::TensorAccess::read_only_view(tensor) : tensor;
}

}  // namespace tensan
