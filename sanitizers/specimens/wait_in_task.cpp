// A task reads its own input with a call that waits for it.

#include "sanitizers/specimens/specimen.h"
#include "tensan/engine/engine.h"
#include "tensan/tensor/tensor.h"

void run_specimen(bool faulty) {
  const auto x = tensan::Tensor::from<float>({1}, {4});
  x.engine().push({.name = "normalize", .writes = {x.var()}}, [=] {
    const float scale = faulty ? x.to_vector<float>()[0] : *x.data<float>();
    *x.data<float>() /= scale;
  });
  x.wait();
}
