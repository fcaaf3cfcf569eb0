#include "tensan/ops/support/kernel.h"

#include <list>

namespace tensan::internal {

void honour_requests(void (*backward)(const Backward&), const GradientArgs& args) {
  if (std::ranges::all_of(args.outputs, [](const auto& output) { return count_of(output) == 0; })) {
    for (const auto& [request, view] : args.input_grads) {
      if (request == GradRequest::kWrite) clear(view);
    }
    return;
  }

  std::list<Temporary> terms;
  std::vector<OutputView> targets;
  for (const auto& [request, view] : args.input_grads) {
    OutputView& target = targets.emplace_back(view);
    target.present = request != GradRequest::kNull;
    if (!target.present) target.data = nullptr;
    if (request == GradRequest::kAdd) {
      target.data = terms.emplace_back("gradient", view.dtype, view.shape).data;
    }
  }
  backward({args.inputs, args.outputs, args.output_grads, targets, args.params});

  for (size_t i = 0; i < targets.size(); ++i) {
    if (args.input_grads[i].request != GradRequest::kAdd) continue;
    const OutputView& sum = args.input_grads[i].view;
    tensan::parallel_for(0, count_of(sum), grain_for(1), [&](int64_t first, int64_t last) {
      accumulate(sum.dtype, address(targets[i], first), 1, address(sum, first), 1, last - first);
    });
  }
}

Constant::Constant(DType element_dtype, const Scalar& value) : InputView{{element_dtype, {}}} {
  data = element_.data();
  fill(dtype, element_.data(), 1, value);
}

Constant::Constant(DType element_dtype, const Params& params, std::string_view name)
    : Constant(element_dtype, params.scalar(name)) {}

void check_representable(DType dtype, const Scalar& number, std::string_view name) {
  if (!number.fits(dtype))
    fail("expected {} to be a value of {}, got {}", name, to_string(dtype), to_string(number));
}

void check_representable(DType dtype, const Params& params, std::string_view name) {
  const Scalar number = params.scalar(name);
  // Refuse a real that equals INT64_MIN: it may be a smaller integer that was rounded.
  if (dtype == DType::kInt64 && params[name].type() == ParamType::kReal && number.real() == -0x1p63)
    fail("expected {} to be a value of int64, got {}", name, to_string(number));
  check_representable(dtype, number, name);
}

void check_no_overflow(DType dtype, const Scalar& number, std::string_view name) {
  if (number.overflows(dtype)) {
    fail("expected {} to be in the range of {}, got {}", name, to_string(dtype), to_string(number));
  }
}

double rounded_threshold(double threshold, DType dtype) {
  double rounded = 0;
  convert(dtype, Constant(dtype, threshold).data, DType::kFloat64, &rounded, 1);
  return rounded == 0 ? threshold : rounded;
}

}  // namespace tensan::internal
