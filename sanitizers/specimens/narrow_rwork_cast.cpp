// An rwork of 4-byte elements, cast to a span that claims more memory than there is.

#include "sanitizers/specimens/faulty_zgesdd.h"
#include "sanitizers/specimens/specimen.h"

void run_specimen(bool faulty) {
  ThirtyByThirty matrix;
  const auto count = static_cast<size_t>(matrix.problem().scratch.rwork);
  std::vector<std::byte> rwork(count * (faulty ? sizeof(float) : sizeof(double)));
  matrix.decompose({reinterpret_cast<double*>(rwork.data()), count});
}
