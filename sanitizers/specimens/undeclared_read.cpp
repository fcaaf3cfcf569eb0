// A task reads, through a pointer taken earlier, a tensor that a task long before it wrote.

#include "sanitizers/specimens/specimen.h"
#include "tensan/engine/engine.h"
#include "tensan/tensor/tensor.h"

void run_specimen(bool faulty) {
  tensan::Engine& engine = tensan::default_engine();
  const auto weights = tensan::Tensor::zeros(tensan::DType::kFloat32, {64}, "weights");
  float* data = weights.data<float>();
  engine.push({.name = "update", .writes = {weights.var()}}, [=] { data[0] = 1; });
  const tensan::Var other = engine.new_var();
  for (int i = 0; i < 1000; ++i) engine.push({.name = "unrelated", .writes = {other}}, [] {});

  tensan::TaskSpec spec = {.name = "forward"};
  if (!faulty) spec.reads = {weights.var()};
  engine.push(spec, [=] { opaque(data[0]); });
  engine.wait_all();
}
