// The dependency engine. Tasks declare the variables that they read and write. On each variable,
// tasks take effect in the order they were pushed: readers together, a writer alone.
#pragma once

#include <memory>
#include <string>

#include "tensan/diag/error.h"
#include "tensan/diag/options.h"
#include "tensan/engine/completion.h"
#include "tensan/engine/function.h"
#include "tensan/engine/var.h"

namespace tensan {

struct TaskSpec {
  std::string name = {};  // For reports.
  VarList reads = {};
  VarList writes = {};  // A writer may read too. Repeats are harmless.
  int priority = 0;     // Among tasks that are ready, the highest starts first.
};

// Every member may be called from any thread, and from inside a task.
//
// When a task throws, the variables it writes become failed. Later tasks that use a failed
// variable are skipped, and the variables that they write fail in turn.
class Engine {
 public:
  explicit Engine(const Options& options = tensan::options());
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  // Finishes all work first. Tensors made on this engine must be gone by now.
  ~Engine();

  Var new_var(VarSpec spec = {});

  // Retires `var`. `on_delete` runs once the tasks pushed so far are done with it, failed or not.
  // Without memory to queue that, it is put off until a later new_var or wait_all.
  void delete_var(Var var, Function<> on_delete = {});

  // Queues `body`. A thread that is far ahead of the tasks is held back until they catch up.
  void push(const TaskSpec& spec, Function<> body);

  // As push, but the task holds its variables until the Completion has been used too.
  void push_async(const TaskSpec& spec, Function<Completion> body);

  // Blocks until the tasks pushed so far are done with `var`. If it has failed, throws what the
  // failing task threw.
  void wait(Var var);

  // Blocks until the tasks pushed so far, and those that they push, have finished. Throws the
  // earliest exception that no wait has thrown yet. Variables whose error has been thrown are
  // usable again afterwards.
  void wait_all();

  // Says that the caller is being given a pointer to the variable's memory. Under engine=audit,
  // this is how memory without owns_pages is checked. Otherwise it does nothing.
  void note_access(Var var);

  const Options& options() const;

  // How many threads may compute at once.
  int workers() const;

 private:
  friend class internal::Core;
  std::shared_ptr<internal::Core> core_;
};

// The process's engine, configured by TENSAN_OPTIONS. Its pending work is finished at exit.
Engine& default_engine();

// Where this thread's new tensors and parallel loops go: the engine of the innermost EngineScope
// or running task, or else the default engine.
Engine& current_engine();

// Makes `engine` this thread's current engine until the end of the scope.
class EngineScope {
 public:
  explicit EngineScope(Engine& engine) noexcept;
  EngineScope(const EngineScope&) = delete;
  EngineScope& operator=(const EngineScope&) = delete;
  ~EngineScope();

 private:
  Engine* previous_;
};

}  // namespace tensan
