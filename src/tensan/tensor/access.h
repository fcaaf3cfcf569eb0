// The library's own access to the private parts of a Tensor.
#pragma once

#include "tensan/tensor/tensor.h"

namespace tensan::internal {

class Storage;
struct History;

struct TensorAccess {
  static Storage& storage(const Tensor& tensor);

  static std::weak_ptr<const Storage> weak_storage(const Tensor& tensor);
  static History& history(const Tensor& tensor);

  // How many views its storage has. A Tensor and its copies count as one.
  static int64_t view_count(const Tensor& tensor);

  // Where the tensor starts in its storage, in elements.
  static int64_t offset(const Tensor& tensor);

  // A one-dimensional shape that covers all of the tensor's storage.
  static Shape storage_shape(const Tensor& tensor);

  // An arbitrary view of the storage of `base`. The caller must keep it within
  // the storage's bounds.
  static Tensor view(const Tensor& base, const Shape& shape, const Strides& strides,
                     int64_t offset);

  static Tensor read_only_view(const Tensor& tensor);
};

// Whether two indices may name one element, as in a broadcast view.
bool repeats_elements(const Tensor& tensor);

// Whether the tensor covers its whole storage, in row-major order.
bool covers_storage(const Tensor& tensor);

// Called for each copy that Tensor::contiguous makes on this thread, so that a Tape can record it.
using CopyObserver = void (*)(const Tensor& from, const Tensor& to);
inline constinit thread_local CopyObserver copy_observer = nullptr;

}  // namespace tensan::internal
