// A missing dependency on plain memory, between tasks that are 128 tasks apart.

#include "sanitizers/specimens/missing_dependency.h"

#include <string>

void run_specimen(bool faulty) {
  // 126 fillers, plus the two tasks that the producer and consumer push themselves, make 128.
  produce_and_consume(faulty, [](tensan::Engine& engine) {
    for (int i = 0; i < 126; ++i) engine.push({.name = "filler " + std::to_string(i)}, [] {});
  });
}
