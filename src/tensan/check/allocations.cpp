// The allocations check. For every N, it fails the Nth allocation of a call, first alone and then
// with every later one.

#include <fmt/format.h>

#include <algorithm>

#include "tensan/check/checks.h"
#include "tensan/check/differences.h"
#include "tensan/engine/engine.h"
#include "tensan/tensor/probe.h"

namespace tensan::internal {
namespace {

struct Attempt {
  Outcome outcome;
  int64_t allocations;
  int64_t blocks_left;
};

class StarvedCall {
 public:
  explicit StarvedCall(const Subject& subject)
      : subject_(subject), inputs_(subject.call.inputs().begin(), subject.call.inputs().end()) {
    if (!subject.has_gradients()) return;
    for (const Array& weight : subject.sample_gradients(*subject.results(), 0))
      weights_.push_back(weight.to_tensor());
  }

  // The naive engine runs tasks inline, so every allocation happens on this thread.
  Attempt attempt(int64_t first_refused, int64_t last_refused) const {
    Attempt result = {};
    Probe probe;
    const ProbeScope scope(&probe);
    probe.fill = std::byte{0};  // Fixed contents, so that runs differ only in the failures.
    probe.first_refused = first_refused;
    probe.last_refused = last_refused;
    const auto stop_refusing = [&] {
      probe.last_refused = 0;
      result.allocations = probe.allocations;
    };
    try {
      const std::vector<Tensor> results = run();
      stop_refusing();
      const ProbeScope unseen(nullptr);
      for (const Tensor& tensor : results) result.outcome.arrays.emplace_back(tensor);
    } catch (...) {
      stop_refusing();
      const ProbeScope unseen(nullptr);
      result.outcome.error = current_message();
    }
    drain_engine();
    result.blocks_left = probe.live_blocks;
    return result;
  }

  // Only a real leak leaves extra blocks on every repeat. The engine's own lists also grow,
  // but soon stop.
  bool leaks(int64_t first_refused, int64_t last_refused, int64_t usual) const {
    constexpr int kRepeats = 64;
    for (int i = 0; i < kRepeats; ++i) {
      if (attempt(first_refused, last_refused).blocks_left <= usual) return false;
    }
    return true;
  }

 private:
  std::vector<Tensor> run() const {
    const OpCall call(subject_.record, inputs_, subject_.call.params());
    std::vector<Tensor> results = call.run();
    if (!weights_.empty()) {
      std::vector<GradTarget> targets(inputs_.size());
      for (size_t i = 0; i < targets.size(); ++i) {
        if (subject_.has_gradient(i))
          targets[i] = {GradRequest::kAdd, Tensor::zeros(inputs_[i].dtype(), inputs_[i].shape())};
      }
      call.run_gradient(results, weights_, targets);
      for (const GradTarget& target : targets) results.push_back(target.tensor);
    }
    for (const Tensor& tensor : results) {
      if (tensor.defined()) tensor.wait();
    }
    return results;
  }

  const Subject& subject_;
  std::vector<Tensor> inputs_;
  std::vector<Tensor> weights_;
};

}  // namespace

void check_allocation_failures(const Trial& trial) {
  const Subject& subject = trial.subject;
  if (subject.results() == nullptr) return;
  const StarvedCall call(subject);
  call.attempt(0, 0);  // A warm-up, so that lazy initialisation is not counted.
  const Attempt normal = call.attempt(0, 0);
  if (normal.outcome.error) return;  // Another check reports that error.
  trial.note_exercised();
  const int64_t usual = std::max<int64_t>(normal.blocks_left, 0);

  // Try only a few allocations of a large case: it repeats the same ones for each chunk, and
  // takes far longer.
  constexpr int64_t kTriesIfLarge = 4;
  const int64_t step = trial.source.size > 0 ? (normal.allocations / kTriesIfLarge) + 1 : 1;
  for (int64_t n = (step + 1) / 2; n <= normal.allocations; n += step) {
    for (const int64_t last : {n, INT64_MAX}) {
      const auto blame = [&](std::string_view problem, const char* hint) {
        report(subject.finding(
            kMishandledError, subject.record.kernel,
            fmt::format("when allocation {} of {}{} fails, {}", n, normal.allocations,
                        last == n ? "" : ", and each one after it,", problem),
            hint));
      };
      const Attempt starved = call.attempt(n, last);
      const auto& [arrays, error, blas_read] = starved.outcome;
      if (error && error->empty())
        return blame("the error has no message", "let std::bad_alloc through");
      // The call may have taken a fallback path that rounds differently.
      if (!error && !is_as_good(subject, arrays, normal.outcome.arrays))
        return blame("there is no error, and the result is wrong", "throw when there is no memory");
      if (starved.blocks_left > usual && call.leaks(n, last, usual)) {
        return blame("memory that was allocated before it leaks",
                     "hold memory in a Workspace, a container or a smart pointer");
      }
    }
  }

  const Outcome after = call.attempt(0, 0).outcome;
  if (after.error || !is_repeated(subject, after.arrays, normal.outcome.arrays)) {
    report(subject.finding(
        kMishandledError, subject.record.kernel,
        "after calls that ran out of memory, " +
            (after.error ? "the next one fails: " + *after.error : "the result has changed"),
        "leave nothing half done when an exception passes through"));
  }
}

}  // namespace tensan::internal
