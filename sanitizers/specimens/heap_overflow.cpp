// A task writes one element past a heap block.

#include <vector>

#include "sanitizers/specimens/specimen.h"
#include "tensan/engine/engine.h"

void run_specimen(bool faulty) {
  std::vector<int> values(8);
  int* data = opaque(values.data());
  tensan::default_engine().push({}, [=] { data[faulty ? 8 : 7] = 1; });
  tensan::default_engine().wait_all();
}
