// A pointer outlives its tensor, whose memory has gone back to the pool.

#include "sanitizers/specimens/specimen.h"
#include "tensan/engine/engine.h"
#include "tensan/tensor/tensor.h"

void run_specimen(bool faulty) {
  auto tensor = tensan::Tensor::zeros(tensan::DType::kFloat32, {100});
  const float* data = tensor.data<float>();
  if (faulty) tensor = {};
  tensan::default_engine().wait_all();
  opaque(data[0]);
}
