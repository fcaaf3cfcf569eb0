#include "tensan/tensor/lineage.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "tensan/base/sanitizers/tsan.h"
#include "tensan/base/sync/fork.h"
#include "tensan/tensor/access.h"
#include "tensan/tensor/storage.h"

namespace tensan::internal {

// A node of a graph that points from outputs to inputs. It never changes once it is shared.
struct Lineage {
  // How this node affects the search for ancestors.
  enum class Route : uint8_t {
    kPlain,
    kGradient,  // Every ancestor of this node is reached through a gradient.
    kUpdate,    // An optimiser's update: the search skips the gradients behind it.
  };

  // A chain longer than this is flattened into a list of its live ancestors. The limit grows with
  // that list, so that flattening takes amortised constant time per operator.
  static constexpr size_t kLeastDepthLimit = 64;

  std::vector<Snapshot> parents;
  Route route = Route::kPlain;
  size_t depth = 0;
  size_t depth_limit = kLeastDepthLimit;
  Lineage* next_to_delete = nullptr;
};

namespace {

constinit Mutex history_mutex(LockRank::kHistory);  // Guards every History.
const ForkRegistration kHistoryForkRegistration = lock_across_fork<history_mutex>();

// Whether to hide lineage updates from TSan. The lock and the reference counts would look like
// synchronisation between any two tasks that call operators, and so mask their races.
bool hides_history(const Tensor& tensor) {
  return TsanAudit::active() && tensor.engine().options().engine == EngineKind::kAudit;
}

// Deletes in a loop, since recursion down a long chain would overflow the stack.
void delete_lineage(Lineage* lineage) noexcept {
  static constinit thread_local Lineage* waiting = nullptr;
  static constinit thread_local bool is_deleting = false;
  lineage->next_to_delete = std::exchange(waiting, lineage);
  if (std::exchange(is_deleting, true)) return;
  while (waiting != nullptr) delete std::exchange(waiting, waiting->next_to_delete);
  is_deleting = false;
}

std::vector<Snapshot> ancestors_from(const std::vector<const Lineage*>& starts) {
  using Route = Lineage::Route;
  using Visit = std::pair<const Lineage*, Route>;
  std::vector<Visit> to_visit;
  for (const Lineage* start : starts) to_visit.emplace_back(start, Route::kPlain);
  std::set<Visit> visited;
  std::map<std::pair<const Storage*, bool>, const Snapshot*> latest;
  while (!to_visit.empty()) {
    auto [node, route] = to_visit.back();
    to_visit.pop_back();
    if (node == nullptr || !visited.emplace(node, route).second) continue;
    if (route == Route::kUpdate && node->route == Route::kGradient) continue;
    if (route == Route::kPlain) route = node->route;
    for (const Snapshot& parent : node->parents) {
      if (route == Route::kUpdate && parent.through_gradient) continue;
      to_visit.emplace_back(parent.lineage.get(), route);
      if (parent.life.expired()) continue;
      const Snapshot*& known =
          latest[{parent.storage, parent.through_gradient || route == Route::kGradient}];
      if (known == nullptr || known->version < parent.version) known = &parent;
    }
  }
  std::vector<Snapshot> ancestors;
  for (const auto& [key, each] : latest)
    ancestors.push_back({each->storage, each->life, each->version, nullptr, key.second});
  return ancestors;
}

void limit_depth(Lineage& lineage) {
  for (const Snapshot& parent : lineage.parents) {
    if (!parent.lineage) continue;
    lineage.depth = std::max(lineage.depth, parent.lineage->depth + 1);
    lineage.depth_limit = std::max(lineage.depth_limit, parent.lineage->depth_limit);
  }
  if (lineage.depth <= lineage.depth_limit) return;
  lineage.parents = ancestors_from({&lineage});
  lineage.depth = 0;
  lineage.depth_limit = Lineage::kLeastDepthLimit + lineage.parents.size();
}

}  // namespace

StorageLife::StorageLife(const Tensor& tensor)
    : storage_(TensorAccess::weak_storage(tensor)), is_hidden_(hides_history(tensor)) {}

StorageLife& StorageLife::operator=(StorageLife other) noexcept {
  storage_.swap(other.storage_);
  std::swap(is_hidden_, other.is_hidden_);
  return *this;
}

StorageLife::~StorageLife() {
  const HiddenFromTsan hidden(is_hidden_);
  storage_.reset();
}

Snapshot snapshot_of(const Tensor& tensor) {
  const HiddenFromTsan hidden(hides_history(tensor));
  const Storage& storage = TensorAccess::storage(tensor);
  const MutexLock lock(history_mutex);
  return {&storage, StorageLife(tensor), storage.version(), TensorAccess::history(tensor).lineage};
}

std::vector<Snapshot> ancestors_of(std::span<const Snapshot> snapshots) {
  const HiddenFromTsan hidden(TsanAudit::active());
  std::vector<const Lineage*> starts;
  for (const Snapshot& snapshot : snapshots) starts.push_back(snapshot.lineage.get());
  return ancestors_from(starts);
}

void note_derived(const Tensor& output, std::span<const Tensor> inputs, Derivation derivation) {
  const HiddenFromTsan hidden(hides_history(output));
  History& history = TensorAccess::history(output);
  std::shared_ptr<const Lineage> replacement;
  if (!inputs.empty()) {
    const std::shared_ptr<Lineage> lineage(new Lineage, delete_lineage);
    lineage->parents.reserve(inputs.size());
    for (const Tensor& input : inputs) lineage->parents.push_back(snapshot_of(input));
    if (derivation == Derivation::kGradient) {
      lineage->route = Lineage::Route::kGradient;
    } else if (const MutexLock lock(history_mutex); history.is_parameter) {
      lineage->route = Lineage::Route::kUpdate;
    }
    limit_depth(*lineage);
    replacement = lineage;
  }
  const MutexLock lock(history_mutex);
  history.lineage.swap(replacement);
}

void note_parameter(const Tensor& tensor) {
  const HiddenFromTsan hidden(hides_history(tensor));
  const MutexLock lock(history_mutex);
  TensorAccess::history(tensor).is_parameter = true;
}

}  // namespace tensan::internal
