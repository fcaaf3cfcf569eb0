// An operator's record states everything about it once. Dispatch, autograd, the command line, the
// audit, the fuzzers and the table in the docs all work from it.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tensan/ops/params.h"
#include "tensan/tensor/tensor.h"

namespace tensan {

class Sampler;

enum class InputRole : uint8_t {
  kData,   // Has one of the record's dtypes. All kData inputs must have the same one.
  kIndex,  // int32 or int64.
  kMask,   // bool.
  kOther,  // Any dtype that `infer` accepts.
};

enum class Arity : uint8_t {
  kOne,
  kOptional,  // May be an undefined tensor, or be left off the end. It is then not `present`.
  kMany,      // One or more. For the last input only.
};

struct InputSpec {
  std::string_view name;  // A literal.
  InputRole role = InputRole::kData;
  Arity arity = Arity::kOne;
  bool differentiable = true;  // If not, autograd treats it as a constant.
};

struct KernelArgs {
  std::span<const InputView> inputs;
  std::span<const OutputView> outputs;
  const Params& params;
};

struct VerifyArgs {
  std::span<const InputView> inputs;
  std::span<const InputView> outputs;
  const Params& params;
};

// What to do with the gradient of one input.
enum class GradRequest : uint8_t {
  kNull,   // Leave it untouched.
  kWrite,  // Overwrite it.
  kAdd,    // Add to it.
};

struct GradView {
  GradRequest request;
  OutputView view;  // Has no data under kNull.

  // Writes, adds or discards `value`, according to the request. T must be the dtype's type.
  template <class T>
  void store(size_t index, T value) const {
    if (request == GradRequest::kNull) return;
    T& element = reinterpret_cast<T*>(view.data)[index];
    element = request == GradRequest::kAdd ? static_cast<T>(element + value) : value;
  }
};

struct GradientArgs {
  std::span<const InputView> inputs;
  std::span<const InputView> outputs;
  std::span<const InputView> output_grads;  // Not `present` if an output is saved, or not real.
  std::span<const GradView> input_grads;
  const Params& params;
};

// The arguments of one call.
struct Sample {
  std::vector<Tensor> inputs;
  Params params = {};
};

// How closely the audit requires floating-point results to match the reference. docs/audit.md
// has the tolerances.
enum class Accuracy : uint8_t {
  kAccumulated,  // Relative to the largest numbers involved, since sums cancel.
  kElementwise,  // Relative to each result.
  kExact,
};

// The format in which a kernel does its arithmetic, if that is coarser than its operands' dtype.
enum class WorkingPrecision : uint8_t { kOfOperands, kFloat16, kBFloat16 };

// Which operands a built-in operator accepts as strided views, and so without a dense copy.
enum class StridedViews : uint8_t {
  kNone,
  kInputs,            // Its inputs and, if it is `in_place`, its outputs.
  kInputsAndTargets,  // Also, its gradient can add to a float64 target that is a broadcast view.
};

// The functions report bad arguments by throwing; the caller adds the operator's name
// to the message.
struct OpRecord {
  std::string name;
  std::string summary = {};
  std::vector<InputSpec> inputs = {};
  std::vector<std::string_view> outputs = {"out"};  // Literals. `infer` decides how many there are.
  std::vector<ParamSpec> params = {};
  DTypeSet dtypes;

  // Checks the shapes and returns the outputs' specs. Runs when the operator is called, after the
  // dtypes are checked.
  std::vector<TensorSpec> (*infer)(std::span<const TensorSpec> inputs, const Params& params);

  // For output shapes that depend on input values. If `infer` returns no outputs, the call runs
  // this as a task and waits for it.
  std::vector<TensorSpec> (*measure)(std::span<const InputView> inputs,
                                     const Params& params) = nullptr;

  // Writes every element of every output. Runs as an engine task, and takes any scratch memory
  // from a Workspace.
  void (*kernel)(const KernelArgs& args);

  // Called for real floating-point data only. Null if the operator has no gradient.
  void (*gradient)(const GradientArgs& args) = nullptr;

  // One of these two is required. `reference` is the plainest possible kernel. `verify` is for
  // results that are not unique, and says what is wrong with them, if anything.
  void (*reference)(const KernelArgs& args) = nullptr;
  std::optional<std::string> (*verify)(const VerifyArgs& args) = nullptr;

  // Makes valid arguments whose data has the given dtype. Required.
  Sample (*sample)(Sampler& sampler, DType dtype) = nullptr;

  // Makes arguments that must be refused.
  Sample (*sample_invalid)(Sampler& sampler, DType dtype) = nullptr;

  Accuracy accuracy = Accuracy::kAccumulated;

  // Whether an output may be the same memory as an input.
  bool in_place = false;

  // Whether to skip the kernel when no output has an element and there is no index to check.
  bool skip_if_empty = false;

  // Optional. Returns false if the derivative of that output with respect to that input is always
  // zero, so that autograd need not know where the input came from.
  bool (*varies_with)(size_t output, size_t input, const Params& params) = nullptr;

  // Ignored unless the record is a built-in one. Kernels of your own always get dense views.
  StridedViews strided = StridedViews::kNone;

  // The rest state what a kernel from another runtime relies on. The audit allows exactly that.

  WorkingPrecision working_precision = WorkingPrecision::kOfOperands;

  // Whether the last bits of a result may depend on the number of threads.
  bool rounding_varies_with_threads = false;

  // What every operand is aligned to: a power of two, up to 4096. Tensors that lack it are copied.
  size_t alignment_bytes = 1;

  // How much may be read after every operand, up to 4096. The result must not depend on it.
  size_t readable_padding_bytes = 0;

  // Names from `outputs` that are kept only for `gradient`, and so receive no gradient themselves.
  std::vector<std::string_view> saved_outputs = {};
};

// An `infer` for operators whose inputs and one output all have the same shape.
std::vector<TensorSpec> same_shape(std::span<const TensorSpec> inputs, const Params& params);

}  // namespace tensan
