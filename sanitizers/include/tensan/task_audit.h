// Lets ThreadSanitizer find a missing dependency in any task runtime. It needs C++17, and nothing
// else of tensan's.
//
//   tensan::TaskAudit audit;
//   auto load = audit.task([&] { data = read(); });
//   auto train = audit.task([&] { fit(data); });
//   audit.edge(load, train);  // Wherever the runtime is told of that edge.
//   ... give `load` and `train` to the runtime, and wait for it ...
//   audit.waited_for_all();
//
// A runtime's own locks and threads order its tasks by accident, which hides their races from TSan.
// So under TSan each task's body runs on a thread of this file's, while the runtime's worker waits.
// That hand-off is hidden from TSan, which is shown only the order that was declared. In any other
// build a task is just a call.
#pragma once

#include <memory>
#include <type_traits>
#include <utility>

#if defined(__SANITIZE_THREAD__)
#define TENSAN_TASK_AUDIT 1
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define TENSAN_TASK_AUDIT 1
#endif
#endif

#ifdef TENSAN_TASK_AUDIT
#include <algorithm>
#include <condition_variable>
#include <exception>
#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

// NOLINTBEGIN(readability-identifier-naming,bugprone-reserved-identifier): TSan's own names.
extern "C" {
void __tsan_acquire(void* address);
void __tsan_release(void* address);
void AnnotateIgnoreSyncBegin(const char* file, int line);
void AnnotateIgnoreSyncEnd(const char* file, int line);
void AnnotateIgnoreWritesBegin(const char* file, int line);  // Reads too.
void AnnotateIgnoreWritesEnd(const char* file, int line);
}
// NOLINTEND(readability-identifier-naming,bugprone-reserved-identifier)

namespace tensan::internal::task_audit {

// What precedes a release of a token is ordered before what follows a later acquire of it.
using Token = std::shared_ptr<char>;

template <void (*kBegin)(const char*, int), void (*kEnd)(const char*, int)>
struct Scope {
  Scope() { kBegin(__FILE__, __LINE__); }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() { kEnd(__FILE__, __LINE__); }
};
using Unchecked = Scope<AnnotateIgnoreWritesBegin, AnnotateIgnoreWritesEnd>;

// TSan sees neither the accesses nor the synchronisation in this scope.
struct Hidden : Unchecked, Scope<AnnotateIgnoreSyncBegin, AnnotateIgnoreSyncEnd> {};
struct Shown : Scope<AnnotateIgnoreWritesEnd, AnnotateIgnoreWritesBegin>,
               Scope<AnnotateIgnoreSyncEnd, AnnotateIgnoreSyncBegin> {};

// These are called inside a Hidden.
inline void acquire(const Token& token) {
  char* const address = token.get();
  const Shown shown;
  __tsan_acquire(address);
}
inline void release(const Token& token) {
  char* const address = token.get();
  const Shown shown;
  __tsan_release(address);
}

// TSan takes all that happens on one thread to be ordered, and tells at most 256 threads apart. So
// tasks take turns on somewhat fewer. Use it only inside a Hidden.
class Threads {
 public:
  static Threads& instance() {
    static auto* const threads = new Threads;  // Tasks may run during the exit.
    return *threads;
  }

  // Runs `job` after acquiring `follows`, releases `precedes`, and returns.
  void run(const std::vector<Token>& follows, const std::vector<Token>& precedes,
           const std::function<void()>& job) {
    const std::function<void()> ordered = [&] {
      for (const Token& token : follows) acquire(token);
      job();
      for (const Token& token : precedes) release(token);
    };
    std::unique_lock lock(mutex_);
    Thread& thread = choose(follows);
    thread.is_busy = true;
    thread.latest = precedes.front();
    thread.job = &ordered;
    thread.changed.notify_all();
    thread.changed.wait(lock, [&] { return thread.job == nullptr; });
    thread.is_busy = false;
  }

 private:
  static constexpr size_t kUsualCount = 200;

  struct Thread {
    std::condition_variable changed;
    const std::function<void()>* job = nullptr;
    Token latest;  // The end of its latest task.
    bool is_busy = false;
  };

  // Reusing a thread hides nothing if the task follows that thread's latest one anyway.
  Thread& choose(const std::vector<Token>& follows) {
    auto chosen = std::find_if(threads_.begin(), threads_.end(), [&](const Thread& each) {
      return !each.is_busy && std::count(follows.begin(), follows.end(), each.latest) > 0;
    });
    if (chosen == threads_.end() && threads_.size() >= kUsualCount) {
      chosen = std::find_if(threads_.begin(), threads_.end(),
                            [](const Thread& each) { return !each.is_busy; });
    }
    if (chosen == threads_.end()) {
      chosen = threads_.emplace(threads_.end());
      std::thread(serve, this, &*chosen).detach();
    }
    threads_.splice(threads_.end(), threads_, chosen);
    return *chosen;
  }

  static void serve(Threads* all, Thread* self) {
    const Hidden hidden;
    for (std::unique_lock lock(all->mutex_);; self->changed.notify_all()) {
      self->changed.wait(lock, [&] { return self->job != nullptr; });
      lock.unlock();
      (*self->job)();
      lock.lock();
      self->job = nullptr;
    }
  }

  std::mutex mutex_;
  std::list<Thread> threads_;  // The least recently used is first.
};

// Where a task stands in the declared order. Use it only inside a Hidden.
struct Order {
  std::mutex mutex;
  Token start = std::make_shared<char>();
  Token end = std::make_shared<char>();
  std::vector<Token> follows = {start, end};  // A task follows its own earlier runs.
  std::vector<Token> precedes = {end};
};

}  // namespace tensan::internal::task_audit
#endif  // TENSAN_TASK_AUDIT

namespace tensan {

// A callable that stands for a task. Its copies are the same task.
template <class Function>
class AuditedTask {
 public:
  using Result = std::invoke_result_t<Function&>;
  static_assert(!std::is_reference_v<Result>, "a task must return a value, or nothing");

  Result operator()() const { return state_->run(); }

 private:
  friend class TaskAudit;

#ifndef TENSAN_TASK_AUDIT
  struct State {
    explicit State(Function&& body) : function(std::move(body)) {}
    Result run() { return function(); }

    Function function;
  };
#else
  using Hidden = internal::task_audit::Hidden;

  struct State {
    explicit State(Function&& body) : function(std::make_unique<Function>(std::move(body))) {
      const Hidden hidden;
      order = std::make_unique<internal::task_audit::Order>();
    }
    State(const State&) = delete;
    State& operator=(const State&) = delete;

    // Destroying a capture may release an object that the task has used. That must come after the
    // task, without showing the runtime's thread that it does.
    ~State() {
      using namespace internal::task_audit;
      const Hidden hidden;
      if constexpr (!std::is_trivially_destructible_v<Function>) {
        Threads::instance().run({order->start, order->end}, {order->end}, [&] {
          const Scope<AnnotateIgnoreSyncEnd, AnnotateIgnoreSyncBegin> synchronises;
          function.reset();
        });
      }
      function.reset();
      order.reset();
    }

    Result run() {
      using namespace internal::task_audit;
      const Hidden hidden;
      std::unique_lock lock(order->mutex);
      const std::vector<Token> follows = order->follows;
      const std::vector<Token> precedes = order->precedes;
      lock.unlock();
      std::optional<std::conditional_t<std::is_void_v<Result>, bool, Result> > result;
      std::exception_ptr error;
      Threads::instance().run(follows, precedes, [&] {
        try {
          if constexpr (std::is_void_v<Result>) {
            call(*function);
          } else {
            result.emplace(call(*function));
          }
        } catch (...) {
          error = std::current_exception();
        }
      });
      // The runtime is about to use memory that the task wrote, so it must be seen to follow it.
      if (error || !std::is_trivially_copyable_v<typename decltype(result)::value_type>)
        acquire(order->end);
      if (error) std::rethrow_exception(error);
      if constexpr (!std::is_void_v<Result>) return *std::move(result);
    }

    static Result call(Function& body) {
      const internal::task_audit::Shown shown;
      return body();
    }

    std::unique_ptr<Function> function;
    std::unique_ptr<internal::task_audit::Order> order;
  };
#endif

  explicit AuditedTask(Function&& function)
      : state_(std::make_shared<State>(std::move(function))) {}

  std::shared_ptr<State> state_;
};

// The declared order of a group of tasks. Any thread may call it, and tasks may outlive it.
class TaskAudit {
 public:
  // Wraps a task's body. What this thread has done so far precedes the task.
  template <class Function>
  AuditedTask<Function> task(Function function) const {
    AuditedTask<Function> added(std::move(function));
#ifdef TENSAN_TASK_AUDIT
    const Hidden hidden;
    auto& order = *added.state_->order;
    order.follows.push_back(started_);
    order.precedes.push_back(ended_);
    internal::task_audit::release(order.start);
#endif
    return added;
  }

  // `after` depends on `before`. Call it before `after` can start.
  template <class Before, class After>
  void edge([[maybe_unused]] const AuditedTask<Before>& before,
            [[maybe_unused]] const AuditedTask<After>& after) const {
#ifdef TENSAN_TASK_AUDIT
    const Hidden hidden;
    const std::lock_guard lock(after.state_->order->mutex);
    after.state_->order->follows.push_back(before.state_->order->end);
#endif
  }

  // What this thread has done so far precedes every task that starts from now on. Call it before
  // each run of a graph that was built earlier.
  void submitting() const {
#ifdef TENSAN_TASK_AUDIT
    const Hidden hidden;
    internal::task_audit::release(started_);
#endif
  }

  // This thread has waited for the task, and so for all that it depends on.
  template <class Function>
  void waited_for([[maybe_unused]] const AuditedTask<Function>& waited) const {
#ifdef TENSAN_TASK_AUDIT
    const Hidden hidden;
    internal::task_audit::acquire(waited.state_->order->end);
#endif
  }

  void waited_for_all() const {
#ifdef TENSAN_TASK_AUDIT
    const Hidden hidden;
    internal::task_audit::acquire(ended_);
#endif
  }

#ifdef TENSAN_TASK_AUDIT

 private:
  using Hidden = internal::task_audit::Hidden;

  static internal::task_audit::Token new_token() {
    const Hidden hidden;
    return std::make_shared<char>();
  }

  internal::task_audit::Token started_ = new_token();
  internal::task_audit::Token ended_ = new_token();
#endif
};

}  // namespace tensan

#undef TENSAN_TASK_AUDIT
