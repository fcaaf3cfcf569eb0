// Trains a small single-shot detector on generated images, and scores it on some that it has not
// seen.

#include <cstdio>
#include <exception>

#include "detector.h"
#include "loader.h"
#include "precision.h"
#include "tensan/diag/crash_handler.h"

namespace {

constexpr int kEpochs = 4;
constexpr int kStepsPerEpoch = 20;
constexpr int64_t kBatchSize = 8;
constexpr int kLoaderWorkers = 2;

void train_and_score() {
  const Batch held_out = draw_batch(32, /*seed=*/0);
  Detector detector;
  const auto score = [&](const char* when) {
    std::printf("held-out average precision: %.2f %s training\n",
                average_precision(detector.detect(held_out.images), held_out.labels), when);
  };

  score("before");
  std::vector<tensan::Tensor> losses;
  for (int epoch = 0; epoch < kEpochs; ++epoch) {
    Loader loader(kLoaderWorkers, kStepsPerEpoch, kBatchSize,
                  /*first_seed=*/static_cast<uint32_t>(1 + (epoch * kStepsPerEpoch)));
    tensan::Tensor loss;
    for (int step = 0; step < kStepsPerEpoch; ++step)
      loss = detector.train(loader.next(), epoch + 1 < kEpochs ? 0.04 : 0.01);
    loader.finish();
    losses.push_back(loss);  // Not waited for, so the next epoch forks with work in flight.
  }
  for (size_t epoch = 0; epoch < losses.size(); ++epoch)
    std::printf("epoch %zu: loss %.3f\n", epoch + 1, losses[epoch].item());
  score("after");
}

}  // namespace

int main() {
  tensan::install_crash_handler();
  try {
    train_and_score();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "ssd: %s\n", error.what());
    return 1;
  }
}
