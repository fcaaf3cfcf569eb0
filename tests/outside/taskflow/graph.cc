// A task in a Taskflow graph reads what another writes. With any argument, that edge is declared.

#include <tensan/task_audit.h>

#include <taskflow/taskflow.hpp>

int main(int argc, char** /*argv*/) {
  tf::Executor executor(2);
  tf::Taskflow flow;
  const tensan::TaskAudit audit;
  long input = 0;
  long weights = 0;
  long loss = 0;

  const auto load = audit.task([&] { weights = input; });
  const auto train = audit.task([&] { loss = 2 * weights; });
  auto [load_node, train_node] = flow.emplace(load, train);
  if (argc > 1) {
    load_node.precede(train_node);
    audit.edge(load, train);
  }
  for (input = 1; input <= (argc > 1 ? 3 : 1); ++input) {
    audit.submitting();
    executor.run(flow).wait();
    audit.waited_for_all();
  }
  return argc > 1 && loss != 6 ? 1 : 0;
}
