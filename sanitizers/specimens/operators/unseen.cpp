// Operators whose faults no sanitizer sees: they are in a library that is not instrumented, or need
// more threads than the test machine has, or are never run.

#include <omp.h>

#include <algorithm>

#include "sanitizers/specimens/operators/doubling.h"
#include "sanitizers/specimens/operators/vendor.h"

namespace {

using tensan::KernelArgs;

// The workspace's size omits a second part, which starts well past the first part's fence.
template <bool kFaulty>
void with_a_second_part(const KernelArgs& args) {
  constexpr int64_t kSecondPart = 300000;
  tensan::WorkspaceLayout layout;
  const auto slice = layout.add<float>("space", kFaulty ? 272 : kSecondPart + 1);
  const tensan::Workspace workspace(layout);
  vendor_double_through(workspace[slice].data() + kSecondPart, input_of(args).data(),
                        input_of(args).size(), output_of(args).data());
}
SPECIMEN_OP(far_write, doubling(with_a_second_part<kFaulty>));

// What is loaded outside the input is discarded, so the result is right.
template <ptrdiff_t kBefore, ptrdiff_t kAfter>
void loading_more(const KernelArgs& args) {
  const ptrdiff_t count = std::ssize(input_of(args));
  if (count == 0) return;
  vendor_double_loading(-kBefore, count + kAfter, input_of(args).data(), count,
                        output_of(args).data());
}
SPECIMEN_OP(over_read, doubling(loading_more<0, (kFaulty ? 1 : 0)>));
SPECIMEN_OP(under_read, doubling(loading_more<(kFaulty ? 1 : 0), 0>));

// A slot for each thread, wrongly assuming that there are at most 64.
template <bool kFaulty>
void with_a_slot_each(const KernelArgs& args) {
  tensan::WorkspaceLayout layout;
  const auto slice = layout.add<float>("slots", kFaulty ? 64 : omp_get_max_threads());
  const tensan::Workspace workspace(layout);
  float* const slots = workspace[slice].data();
  const std::span<const float> x = input_of(args);
  float* const out = output_of(args).data();
#pragma omp parallel
  {
    const auto thread = static_cast<size_t>(omp_get_thread_num());
    const auto threads = static_cast<size_t>(omp_get_num_threads());
    const size_t first = x.size() * thread / threads;
    const size_t last = x.size() * (thread + 1) / threads;
    vendor_double_through(slots + thread, x.data() + first, last - first, out + first);
  }
}
SPECIMEN_OP(thread_scratch, doubling(with_a_slot_each<kFaulty>));

template <bool kFaulty>
tensan::OpRecord sampled_in_rows() {
  tensan::OpRecord record = doubling();
  record.sample = [](tensan::Sampler& sampler, tensan::DType dtype) -> tensan::Sample {
    return {{sampler.tensor(dtype, {kFaulty ? 0 : sampler.extent(9), sampler.extent(9)})}};
  };
  return record;
}
SPECIMEN_OP(empty_samples, sampled_in_rows<kFaulty>());

}  // namespace
