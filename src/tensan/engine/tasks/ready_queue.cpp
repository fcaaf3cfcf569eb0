#include "tensan/engine/tasks/ready_queue.h"

#include <set>

#include "tensan/engine/tasks/shuffled_queue.h"

namespace tensan::internal {
namespace {

// Highest priority first. Tasks of the default priority, nearly all, take a constant-time path.
class PriorityQueue final : public ReadyQueue {
 public:
  void push(Task& task) override {
    if (task.priority != 0) {
      try {
        ranked_.insert(&task);
        return;
      } catch (const std::bad_alloc&) {
        task.priority = 0;
      }
    }
    task.next_ready = nullptr;
    (first_ != nullptr ? last_->next_ready : first_) = &task;
    last_ = &task;
  }

  bool empty() const override { return first_ == nullptr && ranked_.empty(); }

  bool new_task_may_go_first() const override { return first_ == nullptr; }

  Task& pop() override {
    const bool ranked_wins =
        !ranked_.empty() && (first_ == nullptr || (*ranked_.begin())->priority > 0);
    Task& task = ranked_wins ? **ranked_.begin() : *first_;
    remove(task);
    return task;
  }

  void remove(Task& task) override {
    if (task.priority != 0) {
      ranked_.erase(&task);
      return;
    }
    Task* previous = nullptr;
    for (Task* each = first_; each != nullptr && each != &task; each = each->next_ready)
      previous = each;
    (previous != nullptr ? previous->next_ready : first_) = task.next_ready;
    if (last_ == &task) last_ = previous;
  }

 private:
  struct StartsBefore {
    bool operator()(const Task* a, const Task* b) const {
      return a->priority != b->priority ? a->priority > b->priority : a->sequence < b->sequence;
    }
  };

  Task* first_ = nullptr;
  Task* last_ = nullptr;
  std::set<Task*, StartsBefore> ranked_;
};

}  // namespace

std::unique_ptr<ReadyQueue> make_ready_queue(const Options& options) {
  if (options.engine == EngineKind::kShuffle) {
    return std::make_unique<ShuffledQueue>(static_cast<uint64_t>(options.seed));
  }
  return std::make_unique<PriorityQueue>();
}

}  // namespace tensan::internal
