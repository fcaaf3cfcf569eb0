#pragma once

#include <span>
#include <string>
#include <vector>

#include "tensan/ops/record.h"

namespace tensan {

// Where the gradient of one input goes. Under kNull the tensor may be undefined.
struct GradTarget {
  GradRequest request = GradRequest::kNull;
  Tensor tensor = {};
};

// An operator with valid arguments. The record must outlive the call and its tasks.
class OpCall {
 public:
  // Throws Error if the dtypes, shapes or parameters are invalid.
  OpCall(const OpRecord& record, std::vector<Tensor> inputs, const Params& params = {});
  OpCall(const OpCall& other);
  OpCall& operator=(const OpCall& other);
  ~OpCall();

  // Pushes the kernel, which reads the inputs and writes the new tensors returned. An error that
  // depends on values, such as an index out of range, is thrown by a wait for an output.
  std::vector<Tensor> run() const;

  // As run, into tensors of the right dtypes and shapes. An output may share its storage with an
  // input only if the record is `in_place` and the two are the same view. Throws Error otherwise,
  // and also while a Tape has yet to run its first backward pass.
  void run_into(const std::vector<Tensor>& outputs) const;

  // Pushes the gradient kernel, given the outputs, a gradient for each real-valued one that is not
  // saved, and a target for each input. A target has its input's dtype and shape, and shares
  // storage with no other tensor here.
  void run_gradient(const std::vector<Tensor>& outputs, const std::vector<Tensor>& output_grads,
                    const std::vector<GradTarget>& input_grads) const;

  const OpRecord& record() const { return *record_; }
  std::span<const Tensor> inputs() const { return inputs_; }  // Undefined if left out.
  const Params& params() const { return params_; }
  std::span<const TensorSpec> output_specs() const { return output_specs_; }

 private:
  Engine& engine() const;
  void push_kernel(const std::vector<Tensor>& outputs) const;

  const OpRecord* record_;
  std::vector<Tensor> inputs_;
  Params params_;
  std::vector<TensorSpec> output_specs_;
};

// "svd(a=float32(2, 3), full_matrices=true, compute_uv=true)".
std::string to_string(const OpCall& call);

}  // namespace tensan
