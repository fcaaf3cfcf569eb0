#pragma once

#include <chrono>
#include <thread>

#include "sanitizers/specimens/specimen.h"
#include "tensan/engine/engine.h"
#include "tensan/ops/linalg/linalg.h"

// One task writes plain memory and another reads it, without declaring so if `faulty`. Both use a
// tensor, the pool and LAPACK, none of which may hide that. `push_between` is called in between.
template <class PushBetween>
void produce_and_consume(bool faulty, const PushBetween& push_between) {
  tensan::Engine& engine = tensan::default_engine();
  const auto shared = tensan::Tensor::from<double>({1, 1}, {2});
  const auto use_library = [shared] {
    opaque(tensan::svdvals(tensan::Tensor::zeros(shared.dtype(), shared.slice(0, 0, 1).shape()))
               .to_vector<double>()[0]);
  };

  const tensan::Var var = engine.new_var();
  int total = 0;
  engine.push({.name = "produce", .writes = {var}}, [&, use_library] {
    total = 1;
    use_library();
  });
  push_between(engine);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));

  tensan::TaskSpec spec = {.name = "consume"};
  if (!faulty) spec.reads = {var};
  engine.push(spec, [&, use_library] {
    use_library();
    opaque(total);
  });
  engine.wait_all();
}
