// A task fails, and the program ends without learning of it.

#include <stdexcept>

#include "sanitizers/specimens/specimen.h"
#include "tensan/engine/engine.h"

void run_specimen(bool faulty) {
  tensan::Engine engine;
  engine.push({.name = "checkpoint"}, [] { throw std::runtime_error("the disk is full"); });
  if (faulty) return;
  try {
    engine.wait_all();
  } catch (const std::runtime_error&) {
    engine.push({.name = "checkpoint elsewhere"}, [] {});
  }
}
