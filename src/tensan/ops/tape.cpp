#include "tensan/ops/tape.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "tensan/base/sync/lazy.h"
#include "tensan/diag/fail.h"
#include "tensan/engine/engine.h"
#include "tensan/engine/tasks/thread_context.h"
#include "tensan/ops/backward_pass.h"
#include "tensan/ops/recording.h"
#include "tensan/ops/registry.h"
#include "tensan/tensor/access.h"

namespace tensan {

// A round is a run of operators with the backward passes that follow it: one step of training.
class internal::Recording {
 public:
  // A thread may run engine tasks while its own code is recording. Operators that those tasks call
  // do not go on the thread's tape, though the tasks may have tapes of their own.
  bool belongs_here() const { return task_ == this_thread.frame; }

  bool is_in_first_pass() const { return !has_run_backward_; }

  void add(const OpCall& call, const std::vector<Tensor>& outputs) {
    // Skip operators on any engine but that of the last result: it may be destroyed
    // before the tape.
    if (outputs.empty() || (engine_ != nullptr && &outputs[0].engine() != engine_)) return;
    if (std::exchange(round_has_ended_, false)) ++round_;
    steps_.emplace_back(call, outputs, round_);
    if (steps_.size() >= next_sweep_) sweep();
  }

  void backward(const Tensor& result, std::span<const GradSource> sources,
                const Tensor& result_grad) {
    has_run_backward_ = round_has_ended_ = true;
    if (result.defined()) engine_ = &result.engine();
    sweep();
    run_backward(steps_, round_, result, sources, result_grad);
  }

 private:
  // A running total of losses, or a parameter that is replaced by a new tensor in every round,
  // refers to all earlier steps, so the tape would grow without limit. A step is therefore dropped
  // after this many rounds without use, even if it is still referred to. Steps of the first round
  // never expire, since their number is bounded.
  static constexpr int64_t kIdleRounds = 8;
  static constexpr size_t kFewestToSweep = 16;

  // Drops unneeded steps, newest first, since dropping a step releases the outputs of earlier ones.
  void sweep() {
    for (auto step = steps_.end(); step != steps_.begin();) {
      --step;
      const bool has_expired = step->round > 0 && round_ - step->round > kIdleRounds;
      if (has_expired || !step->is_needed()) step = steps_.erase(step);
    }
    next_sweep_ = std::max(kFewestToSweep, 2 * steps_.size());
  }

  const TaskFrame* const task_ = this_thread.frame;
  Steps steps_;
  size_t next_sweep_ = kFewestToSweep;
  const Engine* engine_ = nullptr;  // The engine of the last backward pass's result.
  int64_t round_ = 0;
  bool round_has_ended_ = false;
  bool has_run_backward_ = false;
};

namespace {

using internal::Recording;

// The tapes that this thread has made, oldest first. They may end in any order.
struct ThreadTapes {
  // Null before the first tape, and once the thread has begun to exit.
  static inline constinit thread_local ThreadTapes* instance = nullptr;

  ThreadTapes() { instance = this; }
  ThreadTapes(const ThreadTapes&) = delete;
  ThreadTapes& operator=(const ThreadTapes&) = delete;
  ~ThreadTapes() { instance = nullptr; }

  std::vector<std::weak_ptr<Recording>> recordings;
};

std::shared_ptr<Recording> current_recording() {
  if (ThreadTapes::instance == nullptr) return nullptr;
  auto& recordings = ThreadTapes::instance->recordings;
  while (!recordings.empty() && recordings.back().expired()) recordings.pop_back();
  for (const std::weak_ptr<Recording>& each : std::views::reverse(recordings)) {
    if (auto recording = each.lock(); recording && recording->belongs_here()) return recording;
  }
  return nullptr;
}

OpCall copying(const OpRecord& cast, const Tensor& tensor) {
  return {cast, {tensor}, {{"dtype", to_string(tensor.dtype())}}};
}

}  // namespace

bool internal::is_tape_in_first_pass() {
  const std::shared_ptr<Recording> recording = current_recording();
  return recording && recording->is_in_first_pass();
}

void internal::record_on_tape(const OpCall& call, const std::vector<Tensor>& outputs) {
  if (const std::shared_ptr<Recording> recording = current_recording())
    recording->add(call, outputs);
}

Tape::Tape() : recording_(std::make_shared<Recording>()) {
  if (internal::is_tape_in_first_pass())
    internal::fail("a tape is already recording on this thread");
  static thread_local ThreadTapes tapes;
  if (ThreadTapes::instance == nullptr)
    internal::fail("a tape cannot start while its thread exits");
  std::erase_if(tapes.recordings, [](const auto& each) { return each.expired(); });
  tapes.recordings.emplace_back(recording_);
  internal::copy_observer = [](const Tensor& from, const Tensor& to) {
    if (current_recording()) internal::record_on_tape(copying(find_op("cast"), from), {to});
  };
}

Tape::~Tape() = default;

void Tape::backward(const Tensor& result, const std::vector<GradSource>& sources,
                    const Tensor& result_grad) {
  try {
    recording_->backward(result, sources, result_grad);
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
  constinit static internal::Lazy<OpRecord> constant_copy;
  const OpRecord& record = constant_copy.get([] {
    auto cast = std::make_unique<OpRecord>(find_op("cast"));
    cast->inputs[0].differentiable = false;
    return cast;
  });
  return copying(record, tensor).run()[0];
}

}  // namespace tensan
