#include "tensan/tensan.h"
#include "workloads.h"

namespace {

using bench::Extents;
using tensan::DType;

struct Tensan {
  using Tensor = tensan::Tensor;

  template <class T>
  static Tensor random(DType dtype, const Extents& extents, int64_t parts = 1) {
    Tensor tensor = Tensor::empty(dtype, tensan::Shape(extents));
    bench::fill_randomly(reinterpret_cast<T*>(tensor.raw_data()),
                         parts * bench::product_of(extents));
    return tensor;
  }
  static Tensor floats(const Extents& extents) { return random<float>(DType::kFloat32, extents); }
  static Tensor doubles(const Extents& extents) { return random<double>(DType::kFloat64, extents); }
  static Tensor complex_doubles(const Extents& extents) {
    return random<double>(DType::kComplex128, extents, 2);
  }
  static Tensor rows(int64_t count, int64_t bound) {
    Tensor tensor = Tensor::empty(DType::kInt64, {count});
    bench::fill_with_rows(tensor.data<int64_t>(), count, bound);
    return tensor;
  }

  static Tensor add(const Tensor& a, const Tensor& b) { return a + b; }
  static Tensor exp(const Tensor& x) { return tensan::exp(x); }
  static Tensor sum(const Tensor& x) { return tensan::sum(x); }
  static Tensor softmax(const Tensor& x) { return tensan::softmax(x, -1); }
  static Tensor sort(const Tensor& x) { return tensan::sort(x); }
  static Tensor matmul(const Tensor& a, const Tensor& b) { return tensan::matmul(a, b); }
  static Tensor svd(const Tensor& a) { return tensan::svd(a).s; }
  static Tensor index_copy(const Tensor& old, const Tensor& index, const Tensor& fresh) {
    return tensan::index_copy(old, index, fresh);
  }
  static Tensor conv2d(const Tensor& x, const Tensor& w) {
    return tensan::conv2d(x, w, {}, {.padding = 1});
  }

  static void wait(const Tensor& tensor) { tensor.wait(); }
  static double sum_of_squares(const Tensor& x) {
    return tensan::sum(square(cast(x, DType::kFloat64))).item();
  }
};

}  // namespace

int main(int argc, char** argv) {
  tensan::Engine engine({.workers = bench::kThreads});
  const tensan::EngineScope scope(engine);
  return bench::run_workload<Tensan>(argc, argv);
}
