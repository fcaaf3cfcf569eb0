// An asynchronous task stores its completion handle, and nothing uses it.

#include "sanitizers/specimens/specimen.h"
#include "tensan/engine/engine.h"

void run_specimen(bool faulty) {
  tensan::Engine& engine = tensan::default_engine();
  const tensan::Var batch = engine.new_var({.name = "batch"});
  tensan::Completion stored;
  engine.push_async({.name = "load", .writes = {batch}}, [&](tensan::Completion completion) {
    stored = std::move(completion);
    if (!faulty) stored.done();
  });
  engine.push({.name = "train", .reads = {batch}}, [] {});
  engine.wait_all();
}
