// libs: -llapack -pthread
// env: OPENBLAS_NUM_THREADS=2
// expect: nothing
// An exception passes through the checker, and the call that it leaves is over by the fork.
#include <lapack.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <stdexcept>
#include <thread>
#include <vector>

int main() {
  constexpr int kSize = 200;
  constexpr int kCells = kSize * kSize;
  std::atomic<bool> caught = false;
  std::atomic<bool> forked = false;
  std::thread worker([&] {
    std::vector<double> a(kCells), values(2 * kSize), work(kCells);
    std::vector<int> flags(kSize);
    std::generate(a.begin(), a.end(), drand48);
    int count = 0;
    int info = 0;
    const auto refuse = [](const double*, const double*) -> int { throw std::runtime_error("no"); };
    try {
      LAPACK_dgees("N", "S", +refuse, &kSize, a.data(), &kSize, &count, &values[0], &values[kSize],
                   nullptr, &kSize, work.data(), &kCells, flags.data(), &info);
    } catch (const std::runtime_error&) {
      caught = true;
    }
    while (!forked) continue;
  });
  while (!caught) usleep(1000);
  if (fork() == 0) _exit(0);
  forked = true;
  worker.join();
  return wait(nullptr) < 0 ? 1 : 0;
}
