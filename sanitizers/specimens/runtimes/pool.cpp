// A task on a plain thread pool reads what another writes. With any argument, the edge between them
// is declared, and the rest of <tensan/task_audit.h> is tried too.

#include <tensan/task_audit.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace {

class Pool {
 public:
  Pool() {
    for (int i = 0; i < 2; ++i) workers_.emplace_back([this] { work(); });
  }
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() {
    for (size_t i = 0; i < workers_.size(); ++i) push(nullptr);
    for (std::thread& worker : workers_) worker.join();
  }

  template <class Function>
  auto submit(Function function) {
    auto task = std::make_shared<std::packaged_task<decltype(function())()>>(std::move(function));
    auto future = task->get_future();
    push([task] { (*task)(); });
    return future;
  }

 private:
  void push(std::function<void()> job) {
    const std::lock_guard lock(mutex_);
    jobs_.push_back(std::move(job));
    has_job_.notify_one();
  }

  void work() {
    while (true) {
      std::unique_lock lock(mutex_);
      has_job_.wait(lock, [&] { return !jobs_.empty(); });
      const std::function<void()> job = std::move(jobs_.front());
      jobs_.pop_front();
      lock.unlock();
      if (!job) return;
      job();
    }
  }

  std::mutex mutex_;
  std::condition_variable has_job_;
  std::deque<std::function<void()>> jobs_;
  std::vector<std::thread> workers_;
};

// Correct uses, with more tasks than the audit has threads.
bool try_the_rest(Pool& pool, const tensan::TaskAudit& audit) {
  std::vector<int> squares(500);
  std::vector<std::future<void>> futures;
  for (size_t i = 0; i < squares.size(); ++i) {
    auto owned = std::make_shared<size_t>(i);
    futures.push_back(pool.submit(
        audit.task([&squares, owned] { squares[*owned] = static_cast<int>(*owned * *owned); })));
  }
  for (std::future<void>& future : futures) future.get();
  audit.waited_for_all();

  int input = 0;
  int output = 0;
  const auto again = audit.task([&] { return output += input; });
  for (input = 1; input < 4; ++input) {
    audit.submitting();
    pool.submit(again).get();
    audit.waited_for(again);
  }
  const std::string text = pool.submit(audit.task([] { return std::string(99, 'x'); })).get();
  try {
    audit.task([] { throw std::runtime_error("thrown"); })();
  } catch (const std::runtime_error& error) {
    return squares[499] == 499 * 499 && output == 6 && text[98] == 'x' && *error.what() == 't';
  }
  return false;
}

}  // namespace

int main(int argc, char** /*argv*/) {
  const bool is_fixed = argc > 1;
  Pool pool;
  const tensan::TaskAudit audit;
  long weights = 0;
  const auto load = audit.task([&, name = std::string(99, 'w')] { weights = 7; });
  // The hardest case for TSan: the writer happens to be over before the reader is even made.
  pool.submit(load).get();
  for (int i = 0; i < 100; ++i) pool.submit(audit.task([] {})).get();
  const auto train = audit.task([&] { return weights; });
  if (is_fixed) audit.edge(load, train);
  return pool.submit(train).get() == 7 && (!is_fixed || try_the_rest(pool, audit)) ? 0 : 1;
}
