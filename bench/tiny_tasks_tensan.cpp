#include "tensan/engine/engine.h"
#include "tiny_tasks.h"

int main(int argc, char** argv) {
  bench::Workload work(argc, argv);
  tensan::Engine engine({.workers = bench::kThreads});
  std::vector<tensan::Var> vars(work.cells.size());
  for (tensan::Var& var : vars) var = engine.new_var();
  bench::Cell* cells = work.cells.data();

  work.start();
  work.for_each_task([&](size_t a, size_t b, size_t c) {
    engine.push({.name = "combine", .reads = {vars[a], vars[b]}, .writes = {vars[c]}},
                [=] { bench::combine(cells[a], cells[b], cells[c]); });
  });
  engine.wait_all();
  work.stop();
  return work.report();
}
