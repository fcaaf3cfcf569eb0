#pragma once

#include <exception>

namespace tensan {
namespace internal {
class Core;
struct Task;
}  // namespace internal

// Ends an asynchronous task. Move it to whichever thread finishes the work, and call done() or
// fail() once. Destroying it without doing so fails the task, so a wait throws instead of hanging.
class Completion {
 public:
  Completion() = default;
  Completion(Completion&& other) noexcept;
  Completion& operator=(Completion&& other) noexcept;
  ~Completion();

  // Both throw Error if this handle is empty or has been used.
  void done();
  void fail(std::exception_ptr error);

 private:
  friend class internal::Core;
  Completion(internal::Core& core, internal::Task& task) : core_(&core), task_(&task) {}
  void drop() noexcept;

  internal::Core* core_ = nullptr;
  internal::Task* task_ = nullptr;
};

}  // namespace tensan
