// The pushing thread reads a task's result, in plain memory, before it has waited for it.

#include "sanitizers/specimens/specimen.h"
#include "tensan/engine/engine.h"

void run_specimen(bool faulty) {
  tensan::Engine& engine = tensan::default_engine();
  const tensan::Var var = engine.new_var();
  double total = 0;
  engine.push({.name = "add up", .writes = {var}}, [&] { total = 1; });
  if (!faulty) engine.wait(var);
  opaque(total);
  engine.wait_all();
}
