#include "tensan/ops/tape.h"

#include <utility>

#include "tensan/diag/fail.h"
#include "tensan/engine/engine.h"
#include "tensan/engine/thread_context.h"
#include "tensan/ops/backward_pass.h"
#include "tensan/ops/recording.h"
#include "tensan/ops/registry.h"
#include "tensan/tensor/access.h"

namespace tensan {

// A thread may run tasks while its own code records. Their operators are not its tape's business,
// and they may record on tapes of their own.
class internal::Recording {
 public:
  static Recording* current() {
    return innermost != nullptr && innermost->task_ == internal::this_thread.frame ? innermost
                                                                                   : nullptr;
  }

  Recording() : outer_(std::exchange(innermost, this)) {}
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording() { stop(); }

  void stop() {
    if (innermost == this) innermost = outer_;
  }

  std::vector<internal::Step> steps;

 private:
  static inline constinit thread_local Recording* innermost = nullptr;

  Recording* const outer_;
  const internal::TaskFrame* const task_ = internal::this_thread.frame;
};

namespace {

using internal::Recording;

OpCall copying(const Tensor& tensor) {
  return {find_op("cast"), {tensor}, {{"dtype", to_string(tensor.dtype())}}};
}

}  // namespace

bool internal::is_tape_recording() { return Recording::current() != nullptr; }

void internal::record_on_tape(const OpCall& call, const std::vector<Tensor>& outputs) {
  if (Recording* tape = Recording::current()) tape->steps.emplace_back(call, outputs);
}

Tape::Tape() {
  if (internal::is_tape_recording()) internal::fail("a tape is already recording on this thread");
  recording_ = std::make_unique<Recording>();
  internal::copy_observer = [](const Tensor& from, const Tensor& to) {
    if (internal::is_tape_recording()) internal::record_on_tape(copying(from), {to});
  };
}

Tape::~Tape() = default;

void Tape::backward(const Tensor& result, const std::vector<GradSource>& sources,
                    const Tensor& result_grad) {
  recording_->stop();
  try {
    internal::run_backward(recording_->steps, result, sources, result_grad);
  } catch (const Error& error) {
    throw error.in_context("backward");
  }
}

std::vector<Tensor> Tape::gradients(const Tensor& result, const std::vector<Tensor>& sources,
                                    const Tensor& result_grad) {
  std::vector<Tensor> gradients;
  std::vector<GradSource> requests;
  for (const Tensor& source : sources) {
    const EngineScope scope(source.engine());
    gradients.push_back(Tensor::empty(source.dtype(), source.shape()));
    requests.push_back({source, {GradRequest::kWrite, gradients.back()}});
  }
  backward(result, requests, result_grad);
  return gradients;
}

Tensor stop_gradient(const Tensor& tensor) {
  Tensor copy = copying(tensor).run()[0];
  if (Recording* tape = Recording::current()) tape->steps.pop_back();
  return copy;
}

}  // namespace tensan
