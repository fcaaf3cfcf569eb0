// Reverse-mode autograd.
//
//   tensan::Tape tape;
//   const Tensor loss = mean(square(matmul(x, w) - y));
//   const Tensor w_grad = tape.gradients(loss, {w})[0];
#pragma once

#include <memory>
#include <vector>

#include "tensan/ops/call.h"

namespace tensan {
namespace internal {
class Recording;
}

// A tensor to differentiate with respect to, and what to do with its gradient.
struct GradSource {
  Tensor tensor;
  GradTarget target;
};

// Records the operators that this thread calls while it is the thread's newest tape. Gradients flow
// through views too. One tape can serve a whole training loop: it lets go of operators whose
// results are no longer used. Use it on one thread.
class Tape {
 public:
  // Throws Error if another tape on this thread has yet to run its first backward pass.
  Tape();
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;
  ~Tape();

  // Pushes the tasks that compute each source's gradient, and returns at once. `result_grad` may be
  // left out if `result` has one element. A source that `result` does not depend on gets zeros.
  //
  // Throws Error, with no target changed, if the path from a source to `result` passes through an
  // operator that has no gradient, the result of another backward pass, a tensor that has since
  // been overwritten, or anything that this tape did not record.
  void backward(const Tensor& result, const std::vector<GradSource>& sources,
                const Tensor& result_grad = {});

  // As backward, into new tensors.
  std::vector<Tensor> gradients(const Tensor& result, const std::vector<Tensor>& sources,
                                const Tensor& result_grad = {});

 private:
  std::shared_ptr<internal::Recording> recording_;
};

// A copy that no gradient flows back through.
Tensor stop_gradient(const Tensor& tensor);

}  // namespace tensan
