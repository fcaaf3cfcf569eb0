// Usage: run_workloads NAME
// For each byte of its input, runs a round of the workload and prints the nanoseconds that a step
// took. run_bench starts it with and without the checker, so it has nothing of tensan's.

#include <cblas.h>
#include <lapack.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <string_view>
#include <thread>

#include "measure.h"

namespace {

template <class Step>
double nanoseconds_for(int steps, const Step& step) {
  const double seconds = seconds_for([&] {
    for (int i = 0; i < steps; ++i) step();
  });
  return seconds * 1e9 / steps;
}

std::vector<double> random_numbers(size_t count) {
  std::vector<double> numbers(count);
  std::ranges::generate(numbers, drand48);
  return numbers;
}

// With `varies`, the leading dimensions change with every call, so none repeats a recent one.
template <int kN, bool kVaries = false>
double product(int steps) {
  constexpr size_t kCells = size_t{kN} * (kVaries ? kN + 31 : kN);
  static const std::vector<double> kA = random_numbers(kCells);
  static const std::vector<double> kB = random_numbers(kCells);
  static std::vector<double> c = random_numbers(kCells);
  int count = 0;
  return nanoseconds_for(steps, [&] {
    if (kVaries) ++count;
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, kN, kN, kN, 1, kA.data(),
                kN + (count % 31), kB.data(), kN + (count % 29), 0, c.data(), kN);
  });
}

double decomposition() {
  constexpr int kN = 500;
  constexpr int kLength = 5 * kN * kN;
  static const std::vector<double> kOriginal = random_numbers(kN * kN);
  static std::vector<double> a, u(kN * kN), vt(kN * kN), s(kN), work(kLength);
  static std::vector<int> integers(8 * kN);
  a = kOriginal;
  int info = 0;
  return nanoseconds_for(1, [&] {
    LAPACK_dgesdd("S", &kN, &kN, a.data(), &kN, s.data(), u.data(), &kN, vt.data(), &kN,
                  work.data(), &kLength, integers.data(), &info);
  });
}

double allocation() {
  return nanoseconds_for(50000, [] {
    void* volatile block = std::malloc(64);
    std::free(block);
  });
}

// A thousand blocks are live. Most are small, and one in sixteen has up to 8 KiB.
double mixed_allocation() {
  static std::array<void*, 1024> live = {};
  static uint32_t state = 1;
  return nanoseconds_for(50000, [] {
    state = (state * 1664525) + 1013904223;
    void*& block = live[state >> 22];
    std::free(block);
    block = std::malloc(1 + ((state >> 8) % ((state >> 4) % 16 == 0 ? 8192 : 256)));
    *static_cast<volatile char*>(block) = 1;
  });
}

double allocation_on_two_threads() {
  double other = 0;
  std::thread thread([&] { other = allocation(); });
  const double own = allocation();
  thread.join();
  return std::max(own, other);
}

void fill_heap() {
  for (static int blocks = 0; blocks < 10000000; ++blocks) {
    [[maybe_unused]] void* volatile block = std::malloc(24);
  }
}

// Needs a second thread: glibc skips the atomic instructions in a single-threaded process.
double lock() {
  std::thread([] {}).join();
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  return nanoseconds_for(200000, [&] {
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
  });
}

double read_lock() {
  pthread_rwlock_t shared = PTHREAD_RWLOCK_INITIALIZER;
  return nanoseconds_for(200000, [&] {
    pthread_rwlock_rdlock(&shared);
    pthread_rwlock_unlock(&shared);
  });
}

double lock_in_child() {
  static const pid_t kChild = fork();
  if (kChild != 0) _exit(wait(nullptr) < 0);
  return lock();
}

double region() {
  return nanoseconds_for(5000, [] {
#pragma omp parallel num_threads(2)
    asm volatile("");
  });
}

// Idle pools spin for a while, which would slow the other process's round.
double then_settle(double nanoseconds) {
  usleep(120000);
  return nanoseconds;
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string_view, std::function<double()>> workloads = {
      {"dgemm-4", [] { return product<4>(20000); }},
      {"dgemm-4-new", [] { return product<4, true>(20000); }},
      {"dgemm-4-many", [] { return fill_heap(), product<4>(20000); }},
      {"dgemm-500", [] { return then_settle(product<500>(20)); }},
      {"dgemm-500-once", [] { return product<500>(1); }},
      {"dgesdd-500", [] { return then_settle(decomposition()); }},
      {"malloc", allocation},
      {"malloc-mixed", mixed_allocation},
      {"malloc-threads", allocation_on_two_threads},
      {"malloc-many", [] { return fill_heap(), allocation(); }},
      {"mutex", lock},
      {"mutex-child", lock_in_child},
      {"rwlock", read_lock},
      {"region", [] { return then_settle(region()); }}};
  if (argc != 2 || !workloads.contains(argv[1])) return 2;
  then_settle(0);
  for (char request = 0; read(STDIN_FILENO, &request, 1) == 1;) {
    std::printf("%f\n", workloads.at(argv[1])());
    std::fflush(stdout);
  }
}
