// A task declares a tensor read-only, and then has BLAS write to a view of it.

#include <cblas.h>

#include "sanitizers/specimens/specimen.h"
#include "tensan/engine/engine.h"
#include "tensan/tensor/tensor.h"

void run_specimen(bool faulty) {
  constexpr int kOrder = 200;  // Enough for OpenBLAS to want its threads.
  const auto a = tensan::Tensor::zeros(tensan::DType::kFloat64, {kOrder, kOrder}, "a");
  const auto sums = tensan::Tensor::zeros(tensan::DType::kFloat64, {2, kOrder, kOrder}, "sums");
  tensan::TaskSpec spec = {.name = "accumulate", .reads = {a.var(), sums.var()}};
  if (!faulty) spec.writes = {sums.var()};
  a.engine().push(spec, [a, c = sums.slice(0, 1, 2)] {
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, kOrder, kOrder, kOrder, 1,
                a.data<double>(), kOrder, a.data<double>(), kOrder, 1, c.data<double>(), kOrder);
  });
  sums.wait();
}
