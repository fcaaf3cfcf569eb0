#include "tensan/ops/elementwise/rule.h"

#include "tensan/ops/support/plain.h"

namespace tensan::internal {
namespace {

DType promoted(DType dtype, Integers integers) {
  if (integers == Integers::kStay || kInexactDTypes.contains(dtype)) return dtype;
  const bool fits_half = integers == Integers::kBecomeFloats && element_bytes(dtype) == 1;
  return fits_half ? DType::kFloat16 : DType::kFloat64;
}

size_t slot_of(DType working) {
  if (working == DType::kInt64) return 0;
  return working == DType::kComplex128 ? 3 : (working == DType::kFloat32 ? 1 : 2);
}

template <size_t kInputCount>
Sample sample_inputs(Sampler& sampler, DType dtype) {
  return sample_elementwise(sampler, dtype, kInputCount);
}

Sample sample_clashing_shapes(Sampler& sampler, DType dtype) {
  const int64_t extent = sampler.between(2, 5);
  return {{sampler.tensor(dtype, {extent}), sampler.tensor(dtype, {extent + 1})}};
}

}  // namespace

Specs Rule::infer(InputSpecs inputs) const {
  Shape shape;
  for (const TensorSpec& input : inputs) shape = broadcast(shape, input.shape);
  const DType dtype = promoted(inputs.back().dtype, integers);
  const TypedLoop& loop = loops[slot_of(working_dtype(dtype))];
  if (loop.gives == DType::kBool) return {{DType::kBool, shape}};
  return {{loop.gives == loop.takes ? dtype : real_dtype(dtype), shape}};
}

void Rule::run(const KernelArgs& args) const {
  const DType working = working_dtype(promoted(args.inputs.back().dtype, integers));
  TypedLoop loop = loops[slot_of(working)];
  if (kWorkingFloats.contains(working) && vector_loops[0] != nullptr) {
    loop.loop = vector_loops[slot_of(working) - 1]();
  }
  map_elements(loop, args.inputs, args.outputs[0]);
}

void Rule::run_plainly(const KernelArgs& args) const {
  const TypedLoop& loop =
      loops[slot_of(widest_dtype(promoted(args.inputs.back().dtype, integers)))];
  const OutputView& output = args.outputs[0];
  std::array<Complex, kMostInputs + 1> elements;  // Room for any type.
  const std::array<const void*, kMostInputs> operands = {&elements[1], &elements[2], &elements[3]};
  for (int64_t i = 0; i < count_of(output); ++i) {
    for (size_t k = 0; k < args.inputs.size(); ++k) {
      const InputView& input = args.inputs[k];
      convert(input.dtype, address(input, broadcast_index(i, output.shape, input.shape)),
              loop.takes, &elements[k + 1], 1);
    }
    loop.loop(operands.data(), elements.data(), 1);
    convert(loop.gives, elements.data(), output.dtype, address(output, i), 1);
  }
}

void Rule::differentiate(const Backward& args) const {
  std::vector<InputView> operands = {args.grads[0], args.outputs[0]};
  operands.insert(operands.end(), args.inputs.begin(), args.inputs.end());
  for (size_t i = 0; i < args.targets.size(); ++i) {
    const OutputView& target = args.targets[i];
    if (!target.present) continue;
    map_and_sum(gradients[i][slot_of(working_dtype(target.dtype)) - 1], operands,
                args.outputs[0].shape, target);
  }
}

Sample sample_elementwise(Sampler& sampler, DType dtype, size_t input_count) {
  const Shape shape = sampler.shape();
  const auto full = static_cast<size_t>(sampler.between(0, static_cast<int64_t>(input_count) - 1));
  const bool all_may_broadcast = input_count > 1 && sampler.size() == 0 && sampler.coin();
  Sample sample;
  for (size_t i = 0; i < input_count; ++i) {
    const Shape own = i == full && !all_may_broadcast ? shape : sampler.broadcastable(shape);
    sample.inputs.push_back(sampler.tensor(dtype, own, Specials::kExtreme));
  }
  return sample;
}

OpRecord& add_elementwise(OpList& list, const char* name, const char* summary, DTypeSet dtypes,
                          size_t input_count, const RuleFunctions& functions) {
  const bool is_unary = input_count == 1;
  list.add(
      {.name = name,
       .summary = summary,
       .inputs = is_unary ? std::vector<InputSpec>{{"x"}} : std::vector<InputSpec>{{"x1"}, {"x2"}},
       .dtypes = dtypes,
       .infer = functions.infer,
       .kernel = functions.kernel,
       .gradient = functions.gradient,
       .reference = functions.reference,
       .sample = is_unary ? sample_inputs<1> : sample_inputs<2>,
       .sample_invalid = input_count == 2 ? sample_clashing_shapes : nullptr,
       .accuracy = Accuracy::kElementwise,
       .in_place = true});
  return list.records.back();
}

}  // namespace tensan::internal
