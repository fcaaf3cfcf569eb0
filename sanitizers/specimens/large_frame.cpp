// A kernel with 700 KiB of locals. It fits the main thread's stack, where `naive` runs it, but not
// a worker's of 512 KiB. A crash that goes away with the threads is easily taken for a race.

#include <array>
#include <memory>

#include "sanitizers/specimens/specimen.h"
#include "tensan/diag/crash_handler.h"
#include "tensan/engine/engine.h"

namespace {

using Scratch = std::array<float, 700 * 256>;

[[gnu::noinline]] void accumulate(Scratch& scratch) { opaque(&scratch)->fill(1); }

[[gnu::noinline]] void backward_on_stack() {
  Scratch scratch;
  accumulate(scratch);
}

void backward_on_heap() { accumulate(*std::make_unique<Scratch>()); }

}  // namespace

void run_specimen(bool faulty) {
  tensan::install_crash_handler();
  tensan::Engine& engine = tensan::default_engine();
  engine.push({.name = "index_copy_backward"}, faulty ? backward_on_stack : backward_on_heap);
  engine.wait_all();
}
