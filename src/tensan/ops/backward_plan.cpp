#include "tensan/ops/backward_plan.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "tensan/diag/fail.h"
#include "tensan/tensor/access.h"
#include "tensan/tensor/storage.h"

namespace tensan::internal {
namespace {

constexpr std::string_view kIfConstant = "If that is meant to be a constant, use stop_gradient";

class BackwardPlanner {
 public:
  explicit BackwardPlanner(std::span<const GradSource> sources) {
    for (size_t i = 0; i < sources.size(); ++i) {
      if (sources[i].target.request != GradRequest::kNull)
        sources_.emplace(&TensorAccess::storage(sources[i].tensor), i);
    }
  }

  std::vector<PlannedStep> plan(Steps& steps, const Snapshot& result) {
    reach(result);
    for (Step& step : std::views::reverse(steps)) follow(step);
    std::ranges::reverse(planned_);
    keep_what_varies();
    check_leaves();
    if (!sources_.empty() && !sources_.contains(result.storage) &&
        leaves_.contains({result.storage, result.version})) {
      fail("the result {}, so nothing says how it depends on the sources",
           result.version == 0 ? "was not computed by an operator that this tape recorded"
                               : "has been overwritten in place");
    }
    return std::move(planned_);
  }

 private:
  void reach(const Snapshot& value) {
    reached_.insert(value.storage);
    leaves_.emplace(std::pair(value.storage, value.version), value);
  }

  // A step produces version 0 of each output. Later in-place writes are never recorded.
  void follow(Step& step) {
    std::vector<bool> wanted(step.inputs.size());
    for (size_t output = 0; output < step.outputs.size(); ++output) {
      if (leaves_.erase({&TensorAccess::storage(step.outputs[output]), 0}) == 0) continue;
      for (size_t input = 0; input < wanted.size(); ++input) {
        if (!carries_gradient(step.call, output, input)) continue;
        wanted[input] = true;
        reach(step.inputs[input]);
      }
    }
    planned_.push_back({&step, std::move(wanted)});
  }

  void keep_what_varies() {
    std::set<const Storage*> varying;
    for (const auto& [storage, index] : sources_) varying.insert(storage);
    for (auto& [step, wanted] : planned_) {
      for (size_t input = 0; input < wanted.size(); ++input) {
        wanted[input] = wanted[input] && varying.contains(step->inputs[input].storage);
        for (size_t output = 0; wanted[input] && output < step->outputs.size(); ++output) {
          if (carries_gradient(step->call, output, input))
            varying.insert(&TensorAccess::storage(step->outputs[output]));
        }
      }
    }
    std::erase_if(planned_, [](const PlannedStep& each) {
      return std::ranges::count(each.wanted, true) == 0;
    });
    for (const auto& [step, wanted] : planned_) {
      if (!step->is_stale()) continue;
      fail("{}: one of its tensors has been overwritten since it was recorded. {}",
           step->call.record().name, kIfConstant);
    }
  }

  // The backward pass treats each leaf as a constant, which is wrong if the leaf was computed
  // from a source.
  void check_leaves() const {
    for (const bool of_sources : {false, true}) {
      std::vector<Snapshot> leaves;
      for (const auto& [key, leaf] : leaves_) {
        if (sources_.contains(leaf.storage) == of_sources) leaves.push_back(leaf);
      }
      for (const Snapshot& ancestor : ancestors_of(leaves)) check_ancestor(ancestor, of_sources);
    }
  }

  void check_ancestor(const Snapshot& ancestor, bool of_a_source) const {
    const auto source = sources_.find(ancestor.storage);
    if (source == sources_.end()) return;
    // Two cases do not count as depending on a source: the leaf came from an old value of the
    // source, or the leaf is another source that was initialised from it. But if the result has no
    // other link to that source, still fail: a gradient of zeros is not what the caller wanted.
    const bool is_past = ancestor.version != ancestor.storage->version();
    if ((is_past || (of_a_source && !ancestor.through_gradient)) &&
        reached_.contains(ancestor.storage)) {
      return;
    }
    if (ancestor.through_gradient) {
      fail(
          "the result depends on source {} through a gradient, and there are no gradients of "
          "gradients. {}",
          source->second, kIfConstant);
    }
    fail(
        "the result depends on source {} through a tensor that this tape has no record of: it was "
        "computed before the tape, on another thread, under another tape, in place, or many "
        "backward passes ago. {}",
        source->second, kIfConstant);
  }

  std::map<const Storage*, size_t> sources_;
  std::set<const Storage*> reached_;  // Storages reached from the result through recorded steps.
  // The reached (storage, version) pairs that no step seen so far has produced.
  std::map<std::pair<const Storage*, uint64_t>, Snapshot> leaves_;
  std::vector<PlannedStep> planned_;
};

}  // namespace

std::vector<PlannedStep> plan_backward(Steps& steps, const Tensor& result,
                                       std::span<const GradSource> sources) {
  return BackwardPlanner(sources).plan(steps, snapshot_of(result));
}

}  // namespace tensan::internal
