// build: g++ -O0
// build: g++
// libs: -pthread
// waits: for a lock
// expect: deadlock | in your code: \S+deadlock_of_guards.cpp:16 .*took that lock here:.*deadlock_of_guards.cpp:21
// A function that takes a std::mutex is called with that mutex held.
#include <cstdlib>
#include <mutex>

namespace {

std::mutex mutex;
int total = 0;

int read_total() {
  const std::lock_guard lock(mutex);
  return total;
}

int add_one() {
  const std::unique_lock lock(mutex);
  return 1 + (std::getenv("FIXED") != nullptr ? total : read_total());
}

}  // namespace

int main() { return add_one() - 1; }
