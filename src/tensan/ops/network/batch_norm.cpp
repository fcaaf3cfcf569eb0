#include "tensan/ops/network/family.h"
#include "tensan/ops/support/statistics.h"

namespace tensan {
namespace internal {
namespace {

enum NormInput : uint8_t { kBatch, kRunningMean, kRunningVar, kGain, kOffset };

Specs infer_batch_norm(InputSpecs inputs, const Params& params) {
  expect_rank(inputs[kBatch], "input", 2);
  expect_between(params, "eps", 0, kInfinity<double>);
  const AxisSplit batch(inputs[kBatch].shape, 1);
  constexpr std::array kNames = {"running_mean", "running_var", "weight", "bias"};
  for (size_t i = 0; i < kNames.size(); ++i) expect_shape(inputs[i + 1], kNames[i], {batch.extent});

  const bool updates = params.flag("training") && !params.is_none("momentum");
  if ((updates || !params.flag("training")) &&
      !(inputs[kRunningMean].present && inputs[kRunningVar].present)) {
    fail("expected running_mean and running_var, {}",
         updates ? "for momentum to update" : "or training=true");
  }
  if (params.flag("training") && batch.outer * batch.inner == 1) {
    fail("expected more than 1 value for each channel in training, got shape {}",
         to_string(inputs[kBatch].shape));
  }
  if (!updates) return {inputs[kBatch]};
  expect_between(params, "momentum", 0, 1);
  return {inputs[kBatch], inputs[kRunningMean], inputs[kRunningVar]};
}

template <class T>
class Channels {
 public:
  Channels(std::span<const InputView> inputs, const Params& params)
      : x(inputs[kBatch]),
        batch(inputs[kBatch].shape, 1),
        count(static_cast<double>(batch.outer * batch.inner)),
        training(params.flag("training")),
        inputs_(inputs),
        eps_(params.real("eps")) {}

  struct Channel {
    double mean;
    double variance;
    double scale;  // One over the standard deviation.
    double gain;
    double offset;
  };

  double setting(NormInput input, int64_t channel, double otherwise = 0) const {
    return inputs_[input].present ? get(inputs_[input], channel).real() : otherwise;
  }

  // Calls visitor(start, length) for each block of a channel's elements.
  template <class Visitor>
  void for_each_stretch(int64_t channel, const Visitor& visitor) const {
    for (int64_t i = 0; i < batch.outer && batch.inner > 0; ++i)
      for_each_block(((i * batch.extent) + channel) * batch.inner, batch.inner, visitor);
  }

  Channel operator[](int64_t channel) const {
    double mean = training ? 0 : setting(kRunningMean, channel);
    double variance = training ? 0 : setting(kRunningVar, channel);
    if (training) {
      Block<T> block(x);
      for_each_stretch(channel, [&](int64_t start, int64_t length) {
        mean += simd.sum(block.read(start, length), length);
      });
      mean /= count;
      for_each_stretch(channel, [&](int64_t start, int64_t length) {
        variance += squared_deviations(block.read(start, length), length, mean);
      });
      variance /= count;
    }
    return {mean, variance, 1 / std::sqrt(variance + eps_), setting(kGain, channel, 1),
            setting(kOffset, channel)};
  }

  const Elements x;
  const AxisSplit batch;
  const double count;  // The number of elements in each channel.
  const bool training;
  const VectorKernels<T>& simd = vector_kernels<T>();

 private:
  std::span<const InputView> inputs_;
  double eps_;
};

// An empty batch leaves the statistics as they were.
void update_statistics(const KernelArgs& args, int64_t channel, double count, double mean,
                       double variance) {
  if (args.outputs.size() == 1) return;
  const double momentum = args.params.real("momentum");
  for (const NormInput which : {kRunningMean, kRunningVar}) {
    const double old = get(args.inputs[which], channel).real();
    const double fresh = which == kRunningMean ? mean : variance * count / (count - 1);
    put(args.outputs[which], channel, count == 0 ? old : old + (momentum * (fresh - old)));
  }
}

template <class T>
void normalize_batch(const KernelArgs& args) {
  const Channels<T> channels(args.inputs, args.params);
  const Elements results(args.outputs[0]);
  parallel_each(channels.batch.extent, channels.batch.outer * channels.batch.inner,
                [&](int64_t index) {
                  const auto c = channels[index];
                  const auto shift = static_cast<T>(c.mean);
                  const double factor = c.scale * c.gain;
                  const auto offset = static_cast<T>(c.offset + ((shift - c.mean) * factor));
                  Block<T> x(channels.x);
                  Block<T> y(results);
                  channels.for_each_stretch(index, [&](int64_t start, int64_t length) {
                    y.write(start, length, [&](T* out) {
                      channels.simd.rescale(x.read(start, length), shift, static_cast<T>(factor),
                                            offset, out, length);
                    });
                  });
                  update_statistics(args, index, channels.count, c.mean, c.variance);
                });
}

template <class T>
void differentiate_batch(const Backward& args) {
  const Channels<T> channels(args.inputs, args.params);
  const Elements grads(args.grads[0]);
  const Elements targets(args.targets[kBatch]);
  const double momentum = args.outputs.size() > 1 ? args.params.real("momentum") : 0;
  parallel_each(
      channels.batch.extent, channels.batch.outer * channels.batch.inner, [&](int64_t index) {
        const auto c = channels[index];
        double total = 0;
        double moment = 0;
        Block<T> x_block(channels.x);
        Block<T> grad_block(grads);
        channels.for_each_stretch(index, [&](int64_t start, int64_t length) {
          const T* x = x_block.read(start, length);
          const T* grad = grad_block.read(start, length);
          total += channels.simd.sum(grad, length);
          for (int64_t i = 0; i < length; ++i) moment += grad[i] * (x[i] - c.mean);
        });
        const auto give = [&](NormInput which, double value) {
          if (args.targets[which].present) put(args.targets[which], index, value);
        };
        give(kGain, channels.count > 0 ? moment * c.scale : 0);
        give(kOffset, total);

        // The gradients with respect to the mean and the variance go to their source: the batch in
        // training, and otherwise the running statistics.
        double by_mean = -total * c.gain * c.scale;
        double by_variance = -0.5 * moment * c.gain * c.scale * c.scale * c.scale;
        const auto update_grad = [&](NormInput which) {
          return args.outputs.size() > 1 ? get(args.grads[which], index).real() : 0;
        };
        const double kept = channels.count > 0 ? 1 - momentum : 1;
        give(kRunningMean, channels.training ? kept * update_grad(kRunningMean) : by_mean);
        give(kRunningVar, channels.training ? kept * update_grad(kRunningVar) : by_variance);
        if (!args.targets[kBatch].present) return;
        by_mean += momentum * update_grad(kRunningMean);
        by_variance += momentum * update_grad(kRunningVar) * channels.count / (channels.count - 1);
        const double constant = channels.training ? by_mean / channels.count : 0;
        const double slope = channels.training ? 2 * by_variance / channels.count : 0;
        Block<T> target(targets);
        channels.for_each_stretch(index, [&](int64_t start, int64_t length) {
          const T* x = x_block.read(start, length);
          const T* grad = grad_block.read(start, length);
          target.write(start, length, [&](T* out) {
            for (int64_t i = 0; i < length; ++i)
              out[i] = static_cast<T>((grad[i] * c.gain * c.scale) + constant +
                                      (slope * (x[i] - c.mean)));
          });
        });
      });
}

void batch_norm_backward(const Backward& args) {
  visit_working(args.inputs[0].dtype, [&]<class T> { differentiate_batch<T>(args); });
}

void batch_norm_reference(const KernelArgs& args) {
  const Source<double> x(args.inputs[kBatch]);
  const Sink<double> y(args.outputs[0]);
  int64_t channel = 0;
  const auto setting = [&](NormInput input, double otherwise) {
    return args.inputs[input].present ? get(args.inputs[input], channel).real() : otherwise;
  };
  for (const auto& members :
       groups_along(x.shape, (only_axis(x.shape.rank()) - 1) ^ only_axis(1))) {
    const auto count = static_cast<double>(members.size());
    double mean = 0;
    double variance = 0;
    for (const int64_t i : members) mean += x[i] / count;
    for (const int64_t i : members) variance += (x[i] - mean) * (x[i] - mean) / count;
    update_statistics(args, channel, count, mean, variance);
    if (!args.params.flag("training")) {
      mean = setting(kRunningMean, 0);
      variance = setting(kRunningVar, 0);
    }
    const double factor = setting(kGain, 1) / std::sqrt(variance + args.params.real("eps"));
    const double offset = setting(kOffset, 0);
    for (const int64_t i : members) y[i] = ((x[i] - mean) * factor) + offset;
    ++channel;
  }
}

// In training, a running statistic affects only its own updated value.
bool batch_norm_varies(size_t output, size_t input, const Params& params) {
  return !params.flag("training") || output == input ||
         (input != kRunningMean && input != kRunningVar);
}

Sample sample_batch_norm(Sampler& sampler, DType dtype) {
  const Shape shape = sampler.shape(2);
  const Shape channels = {shape[1]};
  const bool training = sampler.coin() && shape.with(1, 1).element_count() != 1;
  Sample sample = {{sampler.tensor(dtype, shape), sampler.tensor(dtype, channels),
                    sampler.tensor(dtype, channels, 0.5, 2), maybe_tensor(sampler, dtype, channels),
                    maybe_tensor(sampler, dtype, channels)},
                   {{"training", training}, {"eps", 0.01}}};
  if (training && sampler.coin()) {
    sample.inputs[kRunningMean] = sample.inputs[kRunningVar] = {};
  } else if (sampler.coin()) {
    sample.params.set("momentum", 0.25);
  }
  return sample;
}

}  // namespace

void add_batch_norm(OpList& list) {
  list.add(
      {.name = "batch_norm",
       .summary = "Each channel normalised; in training, momentum gives new running statistics too",
       .inputs = {{"input"},
                  optional_input("running_mean"),
                  optional_input("running_var"),
                  optional_input("weight"),
                  optional_input("bias")},
       .outputs = {"out", "running_mean", "running_var"},
       .params = {{"training", false},
                  ParamSpec::optional("momentum", ParamType::kReal),
                  {"eps", 1e-5}},
       .dtypes = kFloatDTypes,
       .infer = infer_batch_norm,
       .kernel =
           [](const KernelArgs& args) {
             visit_working(args.inputs[0].dtype, [&]<class T> { normalize_batch<T>(args); });
           },
       .gradient = gradient_from<batch_norm_backward>,
       .reference = batch_norm_reference,
       .sample = sample_batch_norm,
       .varies_with = batch_norm_varies});
}

}  // namespace internal

Tensor batch_norm(const Tensor& input, const Tensor& running_mean, const Tensor& running_var,
                  const Tensor& weight, const Tensor& bias, bool training, double eps) {
  return internal::call_op("batch_norm", {input, running_mean, running_var, weight, bias},
                           {{"training", training}, {"eps", eps}});
}

BatchNormStep batch_norm_step(const Tensor& input, const Tensor& running_mean,
                              const Tensor& running_var, const Tensor& weight, const Tensor& bias,
                              double momentum, double eps) {
  const std::vector<Tensor> outputs =
      internal::call_for_all("batch_norm", {input, running_mean, running_var, weight, bias},
                             {{"training", true}, {"momentum", momentum}, {"eps", eps}});
  return {outputs[0], outputs[1], outputs[2]};
}

}  // namespace tensan
