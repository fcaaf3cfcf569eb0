// Operators whose results are wrong, but only in some circumstances.

#include <cmath>
#include <numeric>
#include <vector>

#include "sanitizers/specimens/operators/doubling.h"
#include "tensan/engine/engine.h"

namespace {

using tensan::GradientArgs;
using tensan::GradRequest;
using tensan::KernelArgs;
using tensan::OpRecord;

// Each chunk after the first starts one element late.
template <bool kFaulty>
void in_chunks(const KernelArgs& args) {
  const std::span<const float> x = input_of(args);
  const std::span<float> out = output_of(args);
  tensan::parallel_for(0, std::ssize(x), 4096, [&](int64_t first, int64_t last) {
    for (auto i = static_cast<size_t>(first); std::cmp_less(i, last); ++i) {
      out[i] = kFaulty && first > 0 && std::cmp_equal(i, first) ? x[i] : 2 * x[i];
    }
  });
}
SPECIMEN_OP(chunk_boundary, doubling(in_chunks<kFaulty>));

template <bool kFaulty>
OpRecord clearing_first() {
  OpRecord record = doubling([](const KernelArgs& args) {
    const std::span<const float> x = input_of(args);
    const std::span<float> out = output_of(args);
    for (size_t i = 0; i < x.size(); ++i) {
      const float saved = x[i];
      out[i] = 0;
      out[i] += 2 * (kFaulty ? x[i] : saved);
    }
  });
  record.in_place = true;
  return record;
}
SPECIMEN_OP(aliased_input, clearing_first<kFaulty>());

void sum_in_parts(const KernelArgs& args, size_t count) {
  std::vector<float> parts(count);
  const std::span<const float> x = input_of(args);
  for (size_t i = 0; i < x.size(); ++i) parts[i % count] += x[i];
  output_of(args)[0] = 0;
  for (const float part : parts) output_of(args)[0] += part;
}

// With one partial sum for each worker, the rounding depends on how many there are.
template <bool kFaulty>
OpRecord summing() {
  OpRecord record = doubling([](const KernelArgs& args) {
    sum_in_parts(args, kFaulty ? static_cast<size_t>(tensan::current_engine().workers()) : 4);
  });
  record.reference = [](const KernelArgs& args) { sum_in_parts(args, 1); };
  record.infer = [](std::span<const tensan::TensorSpec> inputs, const tensan::Params&) {
    return std::vector<tensan::TensorSpec>{{inputs[0].dtype, {}}};
  };
  return record;
}
SPECIMEN_OP(sum_by_worker, summing<kFaulty>());

// The fixed twin must pass, though its float32 sum of equal terms is far off the usual tolerance.
template <bool kFaulty>
OpRecord summing_many() {
  OpRecord record = summing<false>();
  record.kernel = [](const KernelArgs& args) {
    const std::span<const float> x = input_of(args);
    sum_in_parts(args, 1);
    if (kFaulty && x.size() >= 256 && x[0] == x[1]) output_of(args)[0] += 1;
  };
  record.reference = [](const KernelArgs& args) {
    const std::span<const float> x = input_of(args);
    output_of(args)[0] = static_cast<float>(std::accumulate(x.begin(), x.end(), 0.0));
  };
  record.sample = [](tensan::Sampler& sampler, tensan::DType dtype) -> tensan::Sample {
    const tensan::Shape shape = sampler.shape(1, 1);
    const double each = sampler.values(1, 1, 2)[0];
    return {{tensan::Tensor::full(dtype, sampler.coin() ? shape : tensan::Shape{256}, each)}};
  };
  return record;
}
SPECIMEN_OP(long_sum, summing_many<kFaulty>());

void leaky_square(const KernelArgs& args) {
  const std::span<const float> x = input_of(args);
  for (size_t i = 0; i < x.size(); ++i) output_of(args)[i] = x[i] > 0 ? x[i] * x[i] : x[i] / 8;
}

enum class GradientFault : uint8_t { kNone, kSlope, kKink, kRequest };

template <GradientFault kFault>
OpRecord with_gradient() {
  OpRecord record = doubling(leaky_square);
  record.reference = leaky_square;
  record.gradient = [](const GradientArgs& args) {
    const std::span<const float> x = args.inputs[0].elements<float>();
    const std::span<const float> grad = args.output_grads[0].elements<float>();
    tensan::GradView target = args.input_grads[0];
    if (kFault == GradientFault::kRequest) target.request = GradRequest::kWrite;
    const float slope = kFault == GradientFault::kSlope ? 0.1F : 0.125F;
    const float at_kink = kFault == GradientFault::kKink ? 1000 : slope / 2;
    for (size_t i = 0; i < x.size(); ++i)
      target.store(i, grad[i] * (x[i] > 0 ? 2 * x[i] : (x[i] < 0 ? slope : at_kink)));
  };
  return record;
}
SPECIMEN_OP(wrong_slope, with_gradient<(kFaulty ? GradientFault::kSlope : GradientFault::kNone)>());
SPECIMEN_OP(steep_kink, with_gradient<(kFaulty ? GradientFault::kKink : GradientFault::kNone)>());
SPECIMEN_OP(ignored_request,
            with_gradient<(kFaulty ? GradientFault::kRequest : GradientFault::kNone)>());

}  // namespace
