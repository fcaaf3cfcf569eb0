// A task's OpenMP loop sums into a shared variable without a reduction.

#include <atomic>
#include <thread>

#include "sanitizers/specimens/specimen.h"
#include "tensan/engine/engine.h"

namespace {

// TSan can miss two accesses in the very same instant, so the iterations take turns. Relaxed
// atomics order nothing.
void add_in_turn(int& sum, int i) {
  static std::atomic<int> turn = 0;
  while (turn.load(std::memory_order_relaxed) < i) std::this_thread::yield();
  sum += i;
  turn.fetch_add(1, std::memory_order_relaxed);
}

void shared_sum(int& sum) {
#pragma omp parallel for num_threads(2)
  for (int i = 0; i < 100; ++i) add_in_turn(sum, i);
}

void reduced_sum(int& sum) {
#pragma omp parallel for num_threads(2) reduction(+ : sum)
  for (int i = 0; i < 100; ++i) add_in_turn(sum, i);
}

}  // namespace

void run_specimen(bool faulty) {
  int sum = 0;
  tensan::default_engine().push({}, [&] { (faulty ? shared_sum : reduced_sum)(sum); });
  tensan::default_engine().wait_all();
  opaque(sum);
}
