// An operator's record states everything about it once. Dispatch, the command line, the tests and
// the fuzzers all work from it.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tensan/ops/params.h"
#include "tensan/tensor/tensor.h"

namespace tensan {

class Sampler;

enum class InputRole : uint8_t {
  kData,   // Has one of the record's dtypes, and the same one as every other such input.
  kIndex,  // int32 or int64; never has a gradient.
};

struct InputSpec {
  std::string name;
  InputRole role = InputRole::kData;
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
};

struct GradientArgs {
  std::span<const InputView> inputs;
  std::span<const InputView> output_grads;
  std::span<const GradView> input_grads;
  const Params& params;
};

// The arguments of one valid call.
struct Sample {
  std::vector<Tensor> inputs;
  Params params = {};
};

// The functions report bad arguments by throwing Error; the operator's name is added for them.
struct OpRecord {
  std::string name;
  std::string summary;
  std::vector<InputSpec> inputs;
  std::vector<std::string> outputs;
  std::vector<ParamSpec> params = {};
  DTypeSet dtypes;

  // Checks the shapes and gives the outputs'. Runs at the call, after the dtypes are checked.
  std::vector<TensorSpec> (*infer)(std::span<const TensorSpec> inputs, const Params& params);

  // Writes every element of every output. Runs as an engine task, and takes any scratch memory
  // from a Workspace.
  void (*kernel)(const KernelArgs& args);

  // Called for floating-point data only. Null if the operator has no gradient.
  void (*gradient)(const GradientArgs& args) = nullptr;

  // One of these two is required. `reference` is the plainest possible kernel. `verify` is for
  // results that are not unique, and says what is wrong with them, if anything.
  void (*reference)(const KernelArgs& args) = nullptr;
  std::optional<std::string> (*verify)(const VerifyArgs& args) = nullptr;

  // Makes valid arguments whose data has the given dtype.
  Sample (*sample)(Sampler& sampler, DType dtype);
};

}  // namespace tensan
