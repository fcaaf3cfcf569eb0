// An rwork whose bytes were counted in 4-byte elements, passed with its true length.

#include "sanitizers/specimens/faulty_zgesdd.h"
#include "sanitizers/specimens/specimen.h"

void run_specimen(bool faulty) {
  ThirtyByThirty matrix;
  const auto count = static_cast<size_t>(matrix.problem().scratch.rwork);
  const size_t size_bytes = count * (faulty ? sizeof(float) : sizeof(double));
  std::vector<double> rwork(size_bytes / sizeof(double));
  matrix.decompose(rwork);
}
