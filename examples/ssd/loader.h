#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

#include "images.h"

// Forks workers that draw one epoch's batches and send them down pipes. The parent's engine may be
// busy at the fork, and the workers run operators too.
class Loader {
 public:
  Loader(int worker_count, int batch_count, int64_t batch_size, uint32_t first_seed);
  Loader(const Loader&) = delete;
  Loader& operator=(const Loader&) = delete;
  ~Loader();

  // The order does not depend on which worker is faster. Throws if a worker has failed.
  Batch next();

  // Waits for the workers, once all batches have been taken. Throws if one has failed.
  void finish();

 private:
  struct Worker {
    pid_t process;
    int pipe;
  };

  int64_t batch_size_;
  std::vector<Worker> workers_;
  size_t taken_ = 0;
};
