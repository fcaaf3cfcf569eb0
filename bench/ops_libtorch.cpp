#include <ATen/Parallel.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/linalg_svd.h>
#include <c10/core/InferenceMode.h>

#include "workloads.h"

namespace {

using bench::Extents;

struct LibTorch {
  using Tensor = at::Tensor;

  template <class T>
  static Tensor random(at::ScalarType dtype, const Extents& extents, int64_t parts = 1) {
    Tensor tensor = at::empty(extents, dtype);
    bench::fill_randomly(static_cast<T*>(tensor.data_ptr()), parts * bench::product_of(extents));
    return tensor;
  }
  static Tensor floats(const Extents& extents) { return random<float>(at::kFloat, extents); }
  static Tensor doubles(const Extents& extents) { return random<double>(at::kDouble, extents); }
  static Tensor complex_doubles(const Extents& extents) {
    return random<double>(at::kComplexDouble, extents, 2);
  }
  static Tensor rows(int64_t count, int64_t bound) {
    Tensor tensor = at::empty({count}, at::kLong);
    bench::fill_with_rows(tensor.data_ptr<int64_t>(), count, bound);
    return tensor;
  }

  static Tensor add(const Tensor& a, const Tensor& b) { return a.add(b); }
  static Tensor exp(const Tensor& x) { return x.exp(); }
  static Tensor sum(const Tensor& x) { return x.sum(); }
  static Tensor softmax(const Tensor& x) { return x.softmax(-1); }
  static Tensor sort(const Tensor& x) { return std::get<0>(x.sort(-1)); }
  static Tensor matmul(const Tensor& a, const Tensor& b) { return a.matmul(b); }
  static Tensor svd(const Tensor& a) { return std::get<1>(at::linalg_svd(a)); }
  static Tensor index_copy(const Tensor& old, const Tensor& index, const Tensor& fresh) {
    return old.index_copy(0, index, fresh);
  }
  static Tensor conv2d(const Tensor& x, const Tensor& w) {
    return at::conv2d(x, w, {}, /*stride=*/1, /*padding=*/1);
  }

  static void wait(const Tensor& /*tensor*/) {}
  static double sum_of_squares(const Tensor& x) {
    return x.to(at::kDouble).square().sum().item<double>();
  }
};

}  // namespace

int main(int argc, char** argv) {
  at::set_num_threads(bench::kThreads);
  const c10::InferenceMode no_autograd;
  return bench::run_workload<LibTorch>(argc, argv);
}
