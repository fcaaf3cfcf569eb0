// Inputs on which an operator needs every element of its scratch arrays, which random ones seldom
// do. The counts are odd, so that rounding down shows. An overrun damages a fence, and is reported.

#include "tensan/operator.h"
#include "tensan/tensor/probe.h"
#include "tests/support/tensors.h"

namespace tensan::test {
namespace {

class FullScratch : public testing::Test {
 protected:
  static Tensor disjoint_anchors() {
    return tensor_of({1, 3, 4}, {0, 0, 1, 1, 2, 0, 3, 1, 4, 0, 5, 1});
  }
  static Tensor zeros(const Shape& shape) { return Tensor::zeros(DType::kFloat64, shape); }

 private:
  // Kernels run on this thread, where the probe gives them fences in any build.
  Engine engine_{parse_options("engine=naive")};
  const EngineScope engine_scope_{engine_};
  internal::Probe probe_;
  const internal::ProbeScope probe_scope_{&probe_};
};

TEST_F(FullScratch, EveryPairOfAMatchingIsACandidate) {
  const Tensor scores = tensor_of({3, 3}, {1, 2, 3, 6, 5, 4, 7, 9, 8});
  const OpCall call(find_op("bipartite_matching"), {scores}, {{"threshold", 0}});
  EXPECT_HOLDS(call.run()[0], {2, 0, 1});
}

TEST_F(FullScratch, EveryBoxSurvivesSuppression) {
  const Tensor rows = tensor_of({3, 6}, {0, 1, 0, 0, 1, 1, 0, 2, 2, 0, 3, 1, 0, 3, 4, 0, 5, 1});
  EXPECT_HOLDS(box_nms(rows).slice(1, 1, 2), {3, 2, 1});
}

TEST_F(FullScratch, EveryAnchorIsDetected) {
  const Tensor probs = tensor_of({1, 2, 3}, {0, 0, 0, 0.7, 0.8, 0.9});
  const Tensor found =
      multibox_detection(probs, zeros({1, 12}), disjoint_anchors(), {.clip = false});
  EXPECT_HOLDS(found.slice(2, 1, 2), {0.9, 0.8, 0.7});
}

TEST_F(FullScratch, EveryAnchorOverlapsEveryObject) {
  const Tensor labels = tensor_of({1, 1, 5}, {0, 0, 0, 4.5, 1});
  EXPECT_HOLDS(multibox_target(disjoint_anchors(), labels, zeros({1, 2, 3})).classes, {1, 0, 0});
}

TEST_F(FullScratch, EveryAnchorIsACandidateNegative) {
  const Tensor labels = tensor_of({1, 1, 5}, {0, 10, 0, 11, 1});
  const TargetOptions mining = {.negative_mining_ratio = 3};
  EXPECT_HOLDS(multibox_target(disjoint_anchors(), labels, zeros({1, 2, 3}), mining).classes,
               {-1, -1, -1});
}

TEST_F(FullScratch, AWholeRowIsSorted) { EXPECT_HOLDS(sort(vector_of({3, 1, 2})), {1, 2, 3}); }

}  // namespace
}  // namespace tensan::test
