#include <cmath>

#include "tensan/ops/detection/detection.h"
#include "tests/support/errors.h"

namespace tensan {
namespace {

using Floats = std::vector<float>;
using Matches = std::pair<Floats, Floats>;

Matches match(const Shape& shape, const Floats& scores, double threshold, bool is_ascend = false,
              int64_t topk = -1) {
  const Matching result =
      bipartite_matching(Tensor::from(shape, scores), threshold, is_ascend, topk);
  return {result.row_matches.to_vector<float>(), result.column_matches.to_vector<float>()};
}

TEST(BipartiteMatching, TakesTheBestPairsFirst) {
  const Floats scores = {.5F, .6F, .1F, .2F, .3F, .4F};
  EXPECT_EQ(match({3, 2}, scores, 1e-12), Matches({1, -1, 0}, {2, 0}));
  EXPECT_EQ(match({3, 2}, scores, 100, /*is_ascend=*/true), Matches({-1, 0, 1}, {1, 2}));
  EXPECT_EQ(match({3, 2}, scores, 0, false, /*topk=*/1), Matches({1, -1, -1}, {-1, 0}));
  EXPECT_EQ(match({3, 2}, scores, 0, false, /*topk=*/0), Matches({-1, -1, -1}, {-1, -1}));
}

TEST(BipartiteMatching, TheThresholdIsStrictInTheScoresDType) {
  EXPECT_EQ(match({1, 1}, {0.1F}, 0.1), Matches({-1}, {-1}));
  EXPECT_EQ(match({1, 1}, {0.7F}, 0.7, true), Matches({-1}, {-1}));
  EXPECT_EQ(match({1, 1}, {3e38F}, 1e300), Matches({-1}, {-1}));
}

TEST(BipartiteMatching, TiesGoInRowMajorOrder) {
  EXPECT_EQ(match({2, 3}, Floats(6, 1), 0), Matches({0, 1}, {0, 1, -1}));
  EXPECT_EQ(match({2, 3}, Floats(6, 1), 2, true), Matches({0, 1}, {0, 1, -1}));
}

TEST(BipartiteMatching, NanNeverMatchesAndInfinityDoes) {
  EXPECT_EQ(match({2, 2}, {NAN, 1, INFINITY, NAN}, 0), Matches({1, 0}, {1, 0}));
  EXPECT_EQ(match({1, 2}, {NAN, 1}, 2, true), Matches({1}, {-1, 0}));
}

TEST(BipartiteMatching, BatchesAndEmptyMatrices) {
  EXPECT_EQ(match({2, 1, 2}, {1, 2, 4, 3}, 0), Matches({1, 0}, {-1, 0, 0, -1}));
  EXPECT_EQ(match({2, 0}, {}, 0), Matches({-1, -1}, {}));
  EXPECT_EQ(match({int64_t{1} << 50, 0, 0}, {}, 0), Matches({}, {}));
}

TEST(BipartiteMatching, RefusesBadArguments) {
  EXPECT_ERROR(match({2}, {1, 2}, 0),
               "bipartite_matching: expected scores to have at least 2 axes");
  EXPECT_ERROR(match({1, 1}, {1}, 0, false, -2), "expected topk");
  EXPECT_ERROR(bipartite_matching(Tensor::zeros(DType::kFloat16, {1, 2050}), 0),
               "float16 cannot hold indices above 2048");
}

}  // namespace
}  // namespace tensan
