#include "tiny_tasks.h"

int main(int argc, char** argv) {
  bench::Workload work(argc, argv);
  bench::Cell* const first = work.cells.data();

#pragma omp parallel num_threads(bench::kThreads)
#pragma omp single
  {
    work.start();
    work.for_each_task([&](size_t a, size_t b, size_t c) {
      bench::Cell* cells = first;
#pragma omp task firstprivate(cells, a, b, c) depend(in : cells[a], cells[b]) \
    depend(inout : cells[c])
      bench::combine(cells[a], cells[b], cells[c]);
    });
#pragma omp taskwait
    work.stop();
  }
  return work.report();
}
