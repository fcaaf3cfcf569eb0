// NumPy's .npy files. Errors name the file and the cause.
#pragma once

#include <span>
#include <string>

#include "tensan/tensor/tensor.h"

namespace tensan {

// Reads format versions 1 to 3, in either byte order and in C or Fortran order.
Tensor load_npy(const std::string& path);

// Waits for the tensor and writes it. If anything fails, a file already at `path` is unchanged.
void save_npy(const std::string& path, const Tensor& tensor);

// As above for several files, none of which is replaced until all have been written.
void save_npy(std::span<const std::string> paths, std::span<const Tensor> tensors);

}  // namespace tensan
