// A task allocates memory that nothing frees.

#include "sanitizers/specimens/specimen.h"
#include "tensan/engine/engine.h"

void run_specimen(bool faulty) {
  tensan::Engine engine;
  engine.push({}, [=] {
    const int* value = opaque(new int);
    if (!faulty) delete value;
  });
}
