// Operators that touch memory that is not theirs, or trust memory that they have not written.

#include <algorithm>
#include <memory>

#include "sanitizers/specimens/operators/doubling.h"

namespace {

using tensan::KernelArgs;

// An unrolled loop that writes a whole last group.
template <bool kFaulty>
void in_groups_of_four(const KernelArgs& args) {
  const std::span<const float> x = input_of(args);
  float* out = output_of(args).data();
  const size_t end = kFaulty ? (x.size() + 3) / 4 * 4 : x.size();
  for (size_t i = 0; i < end; ++i) out[i] = i < x.size() ? 2 * x[i] : 0;
}
SPECIMEN_OP(overrun_output, doubling(in_groups_of_four<kFaulty>));

template <bool kFaulty>
void through_the_input(const KernelArgs& args) {
  double_each(args);
  if (kFaulty)
    std::ranges::fill(std::span(const_cast<float*>(input_of(args).data()), input_of(args).size()),
                      0);
}
SPECIMEN_OP(changed_input, doubling(through_the_input<kFaulty>));

// A tensor that outlives the call is shared with every other call.
template <bool kFaulty>
void with_a_table(const KernelArgs& args) {
  const auto make_table = [] { return tensan::Tensor::full(tensan::DType::kFloat32, {}, 2); };
  static const auto* const kShared = kFaulty ? new tensan::Tensor(make_table()) : nullptr;
  const tensan::Tensor table = kFaulty ? *kShared : make_table();
  std::ranges::transform(input_of(args), output_of(args).begin(),
                         [&](float x) { return x * *table.data<float>(); });
}
SPECIMEN_OP(other_tensor, doubling(with_a_table<kFaulty>));

// Right whenever the memory happens to hold zeros.
template <bool kFaulty>
void adding_to_scratch(const KernelArgs& args) {
  const std::span<const float> x = input_of(args);
  tensan::WorkspaceLayout layout;
  const auto slice = layout.add<float>("sums", std::ssize(x));
  const tensan::Workspace workspace(layout);
  const std::span<float> sums = workspace[slice];
  if (!kFaulty) std::ranges::fill(sums, 0);
  for (size_t i = 0; i < x.size(); ++i) sums[i] += 2 * x[i];
  std::ranges::copy(sums, output_of(args).begin());
}
SPECIMEN_OP(stale_scratch, doubling(adding_to_scratch<kFaulty>));

template <bool kFaulty>
void skipping_zeros(const KernelArgs& args) {
  const std::span<const float> x = input_of(args);
  for (size_t i = 0; i < x.size(); ++i) {
    if (!kFaulty || x[i] != 0) output_of(args)[i] = 2 * x[i];
  }
}
SPECIMEN_OP(stale_output, doubling(skipping_zeros<kFaulty>));

}  // namespace
