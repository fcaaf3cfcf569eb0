#include "sanitizers/specimens/faulty_matching.h"

#include <algorithm>
#include <numeric>

#include "tensan/ops/registry.h"
#include "tensan/tensor/workspace.h"

namespace {

// A copy of the scores as doubles, with two int32 arrays packed behind it.
template <bool kFaulty, class T>
void rank_scores(const tensan::InputView& input) {
  const auto cells = static_cast<size_t>(input.shape.element_count());
  const auto rows = static_cast<size_t>(input.shape[-2]);
  const size_t size_bytes = (cells * sizeof(double)) + ((cells + rows) * sizeof(int32_t));
  const size_t count = (size_bytes + (kFaulty ? 0 : sizeof(double) - 1)) / sizeof(double);

  tensan::WorkspaceLayout layout;
  const auto scratch = layout.add<double>("scratch", static_cast<int64_t>(count));
  const tensan::Workspace workspace(layout);
  double* scores = workspace[scratch].data();
  auto* order = reinterpret_cast<int32_t*>(scores + cells);
  int32_t* row_marks = order + cells;

  std::ranges::copy(input.elements<T>(), scores);
  std::iota(order, order + cells, 0);
  std::fill_n(row_marks, rows, -1);
  std::sort(order, order + cells, [&](int32_t a, int32_t b) { return scores[a] > scores[b]; });
}

template <bool kFaulty>
void kernel(const tensan::KernelArgs& args) {
  tensan::visit<tensan::kFloatDTypes>(args.inputs[0].dtype,
                                      [&]<class T> { rank_scores<kFaulty, T>(args.inputs[0]); });
  tensan::find_op("bipartite_matching").kernel(args);
}

}  // namespace

tensan::OpRecord hand_packed_matching(bool faulty) {
  tensan::OpRecord record = tensan::find_op("bipartite_matching");
  record.kernel = faulty ? kernel<true> : kernel<false>;
  return record;
}
