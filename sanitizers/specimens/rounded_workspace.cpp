// Scratch memory that is 4 bytes short, in a pooled block that a larger call has used before.

#include "sanitizers/specimens/faulty_matching.h"
#include "sanitizers/specimens/specimen.h"
#include "tensan/ops/call.h"

void run_specimen(bool faulty) {
  const tensan::OpRecord record = hand_packed_matching(faulty);
  for (const tensan::Shape& shape : {tensan::Shape{32, 34}, {31, 34}}) {
    const auto scores = tensan::Tensor::zeros(tensan::DType::kFloat32, shape);
    tensan::OpCall(record, {scores}, {{"threshold", 0}}).run()[0].wait();
  }
}
