#include "tensan/engine/engine.h"

#include <cstdlib>
#include <utility>

#include "tensan/base/sync/lazy.h"
#include "tensan/base/text/text.h"
#include "tensan/diag/fail.h"
#include "tensan/engine/core/core.h"
#include "tensan/engine/core/fork.h"

namespace tensan {

using internal::Core;
using internal::TaskKind;

Engine::Engine(const Options& options) : core_(std::make_shared<Core>(*this, options)) {
  internal::register_for_fork(core_);
  try {
    core_->start();
  } catch (...) {
    core_->shut_down(Core::Shutdown::kDestroy);
    internal::unregister_for_fork(core_);
    throw;
  }
}

Engine::~Engine() {
  core_->shut_down(Core::Shutdown::kDestroy);
  internal::unregister_for_fork(core_);
}

Var Engine::new_var(VarSpec spec) { return core_->new_var(std::move(spec)); }

void Engine::delete_var(Var var, Function<> on_delete) {
  core_->delete_var(var, on_delete, __builtin_return_address(0));
}

void Engine::push(const TaskSpec& spec, Function<> body) {
  if (!body) internal::fail("task {} has no body", internal::quote(spec.name));
  core_->push(TaskKind::kPlain, spec, body, __builtin_return_address(0));
}

void Engine::push_async(const TaskSpec& spec, Function<Completion> body) {
  if (!body) internal::fail("task {} has no body", internal::quote(spec.name));
  Function<> start = [core = core_.get(), body = std::move(body)]() mutable {
    body(core->defer_current_task());
  };
  core_->push(TaskKind::kPlain, spec, start, __builtin_return_address(0));
}

void Engine::wait(Var var) { core_->wait(var); }

void Engine::wait_all() { core_->wait_all(); }

void Engine::note_access(Var var) { core_->note_access(var); }

const Options& Engine::options() const { return core_->options(); }

int Engine::workers() const { return core_->thread_budget(); }

Engine& default_engine() {
  // Never destroyed, because static tensors may outlive any exit handler.
  constinit static internal::Lazy<Engine> instance;
  return instance.get([] {
    auto engine = std::make_unique<Engine>();
    std::atexit([] {
      if (Engine* winner = instance.peek()) Core::of(*winner).shut_down(Core::Shutdown::kExit);
    });
    return engine;
  });
}

Engine& current_engine() {
  Engine* engine = internal::this_thread.engine;
  return engine != nullptr ? *engine : default_engine();
}

EngineScope::EngineScope(Engine& engine) noexcept
    : previous_(std::exchange(internal::this_thread.engine, &engine)) {}

EngineScope::~EngineScope() { internal::this_thread.engine = previous_; }

Completion::Completion(Completion&& other) noexcept
    : core_(other.core_), task_(std::exchange(other.task_, nullptr)) {
  if (task_ != nullptr) core_->note_completion_moved(*task_);
}

Completion& Completion::operator=(Completion&& other) noexcept {
  if (this != &other) {
    drop();
    core_ = other.core_;
    task_ = std::exchange(other.task_, nullptr);
    if (task_ != nullptr) core_->note_completion_moved(*task_);
  }
  return *this;
}

Completion::~Completion() { drop(); }

void Completion::done() {
  if (task_ == nullptr) internal::fail("this completion handle is empty or has been used");
  core_->complete(*std::exchange(task_, nullptr), nullptr);
}

void Completion::fail(std::exception_ptr error) {
  if (task_ == nullptr) internal::fail("this completion handle is empty or has been used");
  if (!error) internal::fail("Completion::fail needs an exception");
  auto failure = internal::make_failure(*task_, std::move(error));
  core_->complete(*std::exchange(task_, nullptr), std::move(failure));
}

void Completion::drop() noexcept {
  if (task_ == nullptr) return;
  auto failure = internal::make_failure(*task_, "dropped its completion handle without using it");
  core_->complete(*std::exchange(task_, nullptr), std::move(failure));
}

}  // namespace tensan
