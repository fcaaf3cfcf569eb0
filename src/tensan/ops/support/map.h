// Applies a loop over dense arrays to tensors, whatever their dtypes and however they broadcast.
#pragma once

#include <span>
#include <type_traits>
#include <utility>

#include "tensan/ops/support/simd.h"
#include "tensan/tensor/tensor_view.h"

namespace tensan::internal {

inline constexpr size_t kMostMapInputs = 5;

struct TypedLoop {
  ElementLoop loop = nullptr;
  DType takes = {};  // For all its inputs.
  DType gives = {};
};

template <auto kFunction, class Result, class... Args>
void apply_to_arrays(Result* out, int64_t count, const Args*... arrays) {
  for (int64_t i = 0; i < count; ++i) out[i] = kFunction(arrays[i]...);
}

template <auto kFunction, class Result, class T, size_t... kIndex>
void scalar_loop(const void* const* in, void* out, int64_t count) {
  apply_to_arrays<kFunction>(static_cast<Result*>(out), count,
                             static_cast<const T*>(in[kIndex])...);
}

template <auto kFunction, class Result, class T, class... Rest, size_t... kIndex>
constexpr TypedLoop deduce_loop(Result (* /*function*/)(T, Rest...),
                                std::index_sequence<kIndex...> /*indices*/) {
  return {scalar_loop<kFunction, Result, T, kIndex...>, kDTypeOf<T>, kDTypeOf<Result>};
}

template <class Result, class... Args>
constexpr auto argument_indices(Result (* /*function*/)(Args...)) {
  return std::index_sequence_for<Args...>();
}

// The loop that calls a function whose arguments all have one type.
template <auto kFunction>
inline constexpr TypedLoop kLoopOf = deduce_loop<kFunction>(kFunction, argument_indices(kFunction));

// Runs in parallel. The inputs broadcast to the output's shape, and one of them may be the output.
void map_elements(const TypedLoop& loop, std::span<const InputView> inputs,
                  const OutputView& output);

// As map_elements over `shape`, but sums the results down to the output's shape and divides them by
// `divisor`. The output's shape must broadcast to `shape`.
void map_and_sum(const TypedLoop& loop, std::span<const InputView> inputs, const Shape& shape,
                 const OutputView& output, double divisor = 1);

}  // namespace tensan::internal
