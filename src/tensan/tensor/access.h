// What the rest of the library may know of a Tensor.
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

  // That of one axis with all of the storage's elements.
  static Shape storage_shape(const Tensor& tensor);

  // Any view of the storage of `base`. The caller sees to it that it stays inside.
  static Tensor view(const Tensor& base, const Shape& shape, const Strides& strides,
                     int64_t offset);

  static Tensor read_only_view(const Tensor& tensor);
};

// Whether two indices may name one element, as in a broadcast view.
bool repeats_elements(const Tensor& tensor);

// Whether it is all of its storage, in order.
bool covers_storage(const Tensor& tensor);

// Told of each copy that Tensor::contiguous makes on this thread, so that a Tape can follow it.
using CopyObserver = void (*)(const Tensor& from, const Tensor& to);
inline constinit thread_local CopyObserver copy_observer = nullptr;

}  // namespace tensan::internal
