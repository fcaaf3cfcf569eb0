// zgesdd is given an rwork of 4-byte elements, bypassing the typed call.

#include "sanitizers/specimens/faulty_zgesdd.h"
#include "sanitizers/specimens/specimen.h"

void run_specimen(bool faulty) {
  ThirtyByThirty matrix;
  (faulty ? untyped_zgesdd<float> : untyped_zgesdd<double>)(matrix.problem());
}
