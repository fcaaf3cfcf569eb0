#include "tests/support/engines.h"

#include <algorithm>
#include <future>

namespace tensan::test {

std::vector<std::string> schedulers() {
  return {"engine=threaded:workers=1",       "engine=threaded:workers=4",
          "engine=naive:workers=4",          "engine=shuffle:workers=4:seed=0",
          "engine=shuffle:workers=4:seed=3", "engine=audit:workers=2"};
}

std::vector<std::string> schedulers_and_back_ends() {
  std::vector<std::string> all = schedulers();
  for (const std::string& options : schedulers()) all.push_back(options + ":parallel=openmp");
  return all;
}

Completion push_held(Engine& engine, const TaskSpec& spec) {
  const Var handed_over = engine.new_var();
  const auto handle = std::make_shared<std::promise<Completion>>();
  engine.push_async(spec, [handle](Completion own) { handle->set_value(std::move(own)); });
  std::future<Completion> future = handle->get_future();
  while (future.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
    // Some schedulers run tasks only during a wait, so wait for an empty task.
    engine.push({.writes = {handed_over}}, [] {});
    engine.wait(handed_over);
  }
  engine.delete_var(handed_over);
  return future.get();
}

std::string options_as_name(const testing::TestParamInfo<std::string>& info) {
  std::string name = info.param.substr(info.param.find('=') + 1);
  std::ranges::replace_if(name, [](char letter) { return letter == '=' || letter == ':'; }, '_');
  return name;
}

}  // namespace tensan::test
