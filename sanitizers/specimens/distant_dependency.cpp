// A missing dependency on plain memory, between tasks that are 5,000 tasks apart.

#include <vector>

#include "sanitizers/specimens/missing_dependency.h"

void run_specimen(bool faulty) {
  produce_and_consume(faulty, [](tensan::Engine& engine) {
    std::vector<tensan::Var> vars(300);
    for (tensan::Var& var : vars) var = engine.new_var();
    for (size_t i = 0; i < 5000; ++i) {
      engine.push({.name = "step", .reads = {vars[i * 7 % 300]}, .writes = {vars[i % 300]}}, [] {});
    }
  });
}
