// Smaller bytes make simpler choices, so shrinking knows nothing of operators: it lowers, clears
// and removes bytes for as long as the case still fails.

#include "tensan/check/shrink.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "tensan/base/system/clock.h"

namespace tensan::internal {
namespace {

class Shrinker {
 public:
  Shrinker(Case start, double seconds, const std::function<std::optional<Case>(const Case&)>& fails)
      : best_(std::move(start)), deadline_(seconds), fails_(fails) {}

  Case run() {
    for (std::string before; std::exchange(before, to_string(best_)) != to_string(best_);) {
      attempt({best_.dtype, 0, best_.choices});
      for (size_t keep = 0; keep < best_.choices.size() && !truncate(keep); keep = (2 * keep) + 1) {
      }
      for (size_t i = 0; i < best_.choices.size(); ++i) lower(i);
      for (size_t i = 0; i < best_.choices.size(); ++i) remove_at(i);
    }
    // Shrink the size last: large cases are slow, and the earlier steps may make
    // this one unnecessary.
    for (int64_t passing = 0; best_.size - passing > 1;) {
      const int64_t middle = (passing + best_.size) / 2;
      if (!attempt({best_.dtype, middle, best_.choices})) passing = middle;
    }
    return best_;
  }

 private:
  static auto complexity(const Case& each) {
    int64_t total = 0;
    for (const uint8_t choice : each.choices) total += choice;
    return std::tuple(each.size, each.choices.size(), total);
  }

  bool attempt(const Case& candidate) {
    if (deadline_.passed() || complexity(candidate) >= complexity(best_)) return false;
    if (!tried_.insert(to_string(candidate)).second) return false;
    const std::optional<Case> failing = fails_(candidate);
    if (failing) best_ = *failing;
    return failing.has_value();
  }

  bool truncate(size_t keep) {
    Case candidate = best_;
    candidate.choices.resize(keep);
    return attempt(candidate);
  }

  bool set(size_t index, int value) {
    if (index >= best_.choices.size() || value < 0 || value >= best_.choices[index]) return false;
    Case candidate = best_;
    candidate.choices[index] = static_cast<uint8_t>(value);
    return attempt(candidate);
  }

  // A failure may need an odd extent, so single steps are tried as well as halving.
  void lower(size_t index) {
    if (set(index, 0)) return;
    const auto value = [&] { return index < best_.choices.size() ? best_.choices[index] : 0; };
    while (set(index, value() / 2) || set(index, value() - 1) || set(index, value() - 2)) {
    }
  }

  // Removes one or two choices. They may be items of a list whose length is an earlier choice, so
  // also try lowering that choice.
  void remove_at(size_t index) {
    for (const size_t length : {2U, 1U}) {
      for (const size_t count_at : {index, size_t{0}, index - std::min<size_t>(index, 1)}) {
        if (index + length > best_.choices.size()) continue;
        Case candidate = best_;
        if (count_at != index && candidate.choices[count_at] > 0) --candidate.choices[count_at];
        const auto first = candidate.choices.begin() + static_cast<ptrdiff_t>(index);
        candidate.choices.erase(first, first + static_cast<ptrdiff_t>(length));
        attempt(candidate);
      }
    }
  }

  Case best_;
  const Deadline deadline_;
  const std::function<std::optional<Case>(const Case&)>& fails_;
  std::set<std::string> tried_;
};

}  // namespace

Case shrink(Case start, double seconds,
            const std::function<std::optional<Case>(const Case&)>& fails) {
  return Shrinker(std::move(start), seconds, fails).run();
}

}  // namespace tensan::internal
