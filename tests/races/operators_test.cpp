// The operators on each scheduler and on OpenMP, large enough to be split among threads.

#include "tensan/operator.h"
#include "tensan/tensan.h"
#include "tensan/tensor/lineage.h"
#include "tests/support/engines.h"
#include "tests/support/samples.h"

namespace tensan::test {
namespace {

std::vector<std::byte> bytes_of(const Tensor& tensor) {
  std::vector<std::byte> bytes(tensor.spec().size_bytes());
  tensor.copy_to(bytes);
  return bytes;
}

using Operators = EngineTest;
TENSAN_TEST_ON(Operators, schedulers_and_back_ends());

// Runs many large calls at once, so that they share their inputs, the pool and the threads.
std::vector<std::vector<std::byte>> run_large_calls() {
  const std::vector<uint8_t> choices = random_choices(1);
  Sampler sampler(choices);
  const Tensor batch = sampler.tensor(DType::kFloat64, {300, 6, 5});
  const Tensor index = sampler.indices({1500}, 2000);
  const Tensor rows = sampler.tensor(DType::kFloat32, {1500, 64});
  Tensor table = sampler.tensor(DType::kFloat32, {2000, 64});
  const Tensor table_grad = Tensor::zeros(DType::kFloat32, table.shape());
  const Tensor rows_grad = Tensor::zeros(DType::kFloat32, rows.shape());

  std::vector<Tensor> results = {table_grad, rows_grad};
  for (int round = 0; round < 3; ++round) {
    const OpCall copy(find_op("index_copy"), {table, index, rows});
    table = copy.run()[0];
    copy.run_gradient({table}, {table},
                      {{GradRequest::kAdd, table_grad}, {}, {GradRequest::kAdd, rows_grad}});
    const Tensor u = OpCall(find_op("svd"), {batch}).run()[0];
    results.push_back(OpCall(find_op("bipartite_matching"), {u}, {{"threshold", 0}}).run()[0]);
    results.push_back(u);
    results.push_back(table);
  }

  std::vector<std::vector<std::byte>> bytes;
  bytes.reserve(results.size());
  for (const Tensor& result : results) bytes.push_back(bytes_of(result));
  return bytes;
}

TEST_P(Operators, GiveTheSameBitsAsOnOneThread) {
  const auto actual = run_large_calls();
  Engine serial(parse_options("engine=naive"));
  const EngineScope scope(serial);
  EXPECT_TRUE(actual == run_large_calls());
}

// A tape's snapshot can outlive its tensor, and then frees memory that the tensor's tasks used.
TEST_P(Operators, DoNotRaceWithTheEndOfASnapshot) {
  const Tensor x = Tensor::full(DType::kFloat32, {2}, 1);
  const internal::Snapshot snapshot = internal::snapshot_of(x * 2);
  // Only `audit` has run the task by now, without ordering this thread after it.
  if (engine.options().engine != EngineKind::kAudit) engine.wait_all();
  EXPECT_TRUE(snapshot.life.expired());
}

}  // namespace
}  // namespace tensan::test
