// The pushing thread reads an operator's result before it has waited for it.

#include "sanitizers/specimens/specimen.h"
#include "tensan/ops/indexing/indexing.h"

void run_specimen(bool faulty) {
  const auto old = tensan::Tensor::from<double>({1}, {1});
  const tensan::Tensor result =
      tensan::index_copy(old, tensan::Tensor::from<int32_t>({1}, {0}), old);
  if (!faulty) result.wait();
  opaque(*result.data<double>());
}
