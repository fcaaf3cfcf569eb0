// A correct operator, out = 2 * x, for each specimen to spoil in one way.
#pragma once

#include <span>
#include <string>

#include "tensan/operator.h"

inline std::span<const float> input_of(const tensan::KernelArgs& args) {
  return args.inputs[0].elements<float>();
}
inline std::span<float> output_of(const tensan::KernelArgs& args) {
  return args.outputs[0].elements<float>();
}

inline void double_each(const tensan::KernelArgs& args) {
  const std::span<const float> x = input_of(args);
  const std::span<float> out = output_of(args);
  for (size_t i = 0; i < x.size(); ++i) out[i] = 2 * x[i];
}

inline tensan::OpRecord doubling(void (*kernel)(const tensan::KernelArgs&) = double_each) {
  return {.name = {},
          .inputs = {{"x"}},
          .dtypes = {tensan::DType::kFloat32},
          .infer = tensan::same_shape,
          .kernel = kernel,
          .reference = double_each,
          .sample = [](tensan::Sampler& sampler, tensan::DType dtype) -> tensan::Sample {
            return {{sampler.tensor(dtype, sampler.shape())}};
          }};
}

inline tensan::OpRecord named(tensan::OpRecord record, const char* name) {
  record.name = name;
  return record;
}

// Registers NAME_faulty and NAME_fixed, from an expression in which kFaulty says which it is.
#define SPECIMEN_OP(name, ...)                                                               \
  template <bool kFaulty>                                                                    \
  tensan::OpRecord name##_record() {                                                         \
    return __VA_ARGS__;                                                                      \
  }                                                                                          \
  tensan::OpRecord name##_faulty() { return named(name##_record<true>(), #name "_faulty"); } \
  tensan::OpRecord name##_fixed() { return named(name##_record<false>(), #name "_fixed"); }  \
  TENSAN_REGISTER_OP(name##_faulty);                                                         \
  TENSAN_REGISTER_OP(name##_fixed)
