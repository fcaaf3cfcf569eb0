// One call of an operator, as the checks see it.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>

#include "tensan/base/random.h"
#include "tensan/check/array.h"
#include "tensan/diag/report.h"
#include "tensan/engine/engine.h"
#include "tensan/ops/call.h"
#include "tensan/tensor/guarded_array.h"

namespace tensan::internal {

// What memory holds before a run, and how the operands and the workspace slices lie in it.
struct MemorySetup {
  std::byte scratch = {};
  std::byte outputs = {};
  std::byte fences = {};  // Around the operands and the slices.
  GuardSide guard_side = GuardSide::kStart;
};

// Patterns that read as 0; as NaN or -1; and as a large positive number.
inline constexpr std::array kGarbageBytes = {std::byte{0x00}, std::byte{0xff}, std::byte{0x7b}};

struct Outcome {
  Arrays arrays;
  // The exception's message, if the run threw. May be empty.
  std::optional<std::string> error = {};
  std::optional<Finding> blas_read = {};  // From take_blas_read().
};

// The message of the exception that is being handled.
std::string current_message();

// A stack whose one frame is the start of a function.
StackTrace trace_to(void* function);

// A random weight for each element of a real array, or 0 if the element is not finite.
Array random_weights(const Array& output, Random& random);

class Subject {
 public:
  explicit Subject(const OpCall& op_call);

  // These call a function directly, on copies of the operands between guard pages.
  Outcome run(void (*kernel)(const KernelArgs&), MemorySetup setup = {}) const;
  Outcome run_gradient(const Arrays& outputs, const Arrays& output_grads,
                       std::span<const GradRequest> requests, MemorySetup setup = {},
                       const Arrays* before = nullptr) const;

  // run_gradient() with kWrite requests, on results() and on sample_gradients() of those.
  Outcome run_sample_gradient(MemorySetup setup = {}) const;

  // The kernel's outputs. If it throws, that is reported and there are none.
  const Arrays* results() const;

  // Whether autograd could ask for the gradient of this input.
  bool has_gradient(size_t input) const;
  // `request` for each input that has_gradient(), and kNull for the others.
  std::vector<GradRequest> requests(GradRequest request) const;
  bool has_gradients() const;

  // random_weights() for each output that receives a gradient.
  Arrays sample_gradients(const Arrays& outputs, uint64_t seed) const;

  std::string name_of_output(size_t index) const;
  std::string name_of_gradient(size_t input) const;

  // A finding whose place is the start of `function`.
  template <class Function>
  Finding finding(FindingKind kind, Function* function, const std::string& message,
                  std::string hint = {}) const {
    return finding_at(kind, reinterpret_cast<void*>(function), message, std::move(hint));
  }

  OpCall call;
  const OpRecord& record;
  Arrays inputs;  // May be changed, to run nearby arguments.
  std::vector<TensorSpec> output_specs;
  bool guards_bounds = false;    // Whether runs report an access outside an operand or a slice.
  bool guards_operands = false;  // Whether runs report changed inputs, and use of other tensors.
  Engine* team = nullptr;        // If set, runs use this engine's threads (TeamScope).

 private:
  struct Operand;
  Finding finding_at(FindingKind kind, void* function, const std::string& message,
                     std::string hint) const;
  void run_guarded(void* function, MemorySetup setup, std::span<const Operand> operands,
                   Outcome& outcome,
                   const std::function<void(std::span<const OutputView>)>& body) const;

  mutable std::optional<Outcome> results_;
};

}  // namespace tensan::internal
