// A task relies on an earlier one having run, without declaring so.

#include <stdexcept>

#include "sanitizers/specimens/specimen.h"
#include "tensan/engine/engine.h"

void run_specimen(bool faulty) {
  tensan::Engine& engine = tensan::default_engine();
  const tensan::Var file = engine.new_var();
  bool opened = false;
  engine.push({.name = "open", .writes = {file}}, [&] { opened = true; });
  engine.push({.name = "read", .reads = {faulty ? engine.new_var() : file}}, [&] {
    if (!opened) throw std::runtime_error("the file is not open");
  });
  engine.wait_all();
}
