#include <starpu.h>

#include "tiny_tasks.h"

namespace {

void combine(void** buffers, void* /*argument*/) {
  const auto cell = [&](int i) -> bench::Cell& {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return *reinterpret_cast<bench::Cell*>(
        static_cast<starpu_variable_interface*>(buffers[i])->ptr);
  };
  bench::combine(cell(0), cell(1), cell(2));
}

}  // namespace

int main(int argc, char** argv) {
  bench::Workload work(argc, argv);
  setenv("STARPU_SILENT", "1", 1);
  starpu_conf configuration;
  starpu_conf_init(&configuration);
  configuration.ncpus = bench::kThreads;
  configuration.ncuda = configuration.nopencl = 0;
  if (starpu_init(&configuration) != 0) return 1;

  starpu_codelet codelet;
  starpu_codelet_init(&codelet);
  codelet.cpu_funcs[0] = combine;
  codelet.nbuffers = 3;
  codelet.modes[0] = codelet.modes[1] = STARPU_R;
  codelet.modes[2] = STARPU_RW;
  std::vector<starpu_data_handle_t> handles;
  for (bench::Cell& cell : work.cells) {
    starpu_variable_data_register(&handles.emplace_back(), STARPU_MAIN_RAM,
                                  reinterpret_cast<uintptr_t>(&cell), sizeof cell);
  }

  work.start();
  work.for_each_task([&](size_t a, size_t b, size_t c) {
    starpu_task* task = starpu_task_create();
    task->cl = &codelet;
    task->handles[0] = handles[a];
    task->handles[1] = handles[b];
    task->handles[2] = handles[c];
    if (starpu_task_submit(task) != 0) std::abort();
  });
  starpu_task_wait_for_all();
  work.stop();

  for (starpu_data_handle_t handle : handles) starpu_data_unregister(handle);
  starpu_shutdown();
  return work.report();
}
