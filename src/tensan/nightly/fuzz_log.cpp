// Reads libFuzzer's progress.

#include <fmt/format.h>

#include <optional>

#include "tensan/base/text/text.h"
#include "tensan/nightly/stage_log.h"
#include "tensan/report/finding.h"

namespace tensan::nightly {
namespace {

std::optional<int64_t> number_after(std::string_view line, std::string_view mark) {
  std::string_view rest = reporting::after(line, mark);
  reporting::take_while(rest, reporting::is_blank);
  return internal::parse_integer(reporting::take_while(rest, reporting::is_digit));
}

class FuzzLog final : public StageLog {
 public:
  explicit FuzzLog(Stage& stage) : stage_(stage) {}

  void add_line(std::string_view line, double seconds) override {
    if (const auto pruned = number_after(line, "The corpus is pruned to "))
      figures_.corpus_inputs = *pruned;
    if (const auto inputs = number_after(line, "stat::number_of_executed_units:"))
      figures_.inputs = *inputs;
    if (const auto speed = number_after(line, "stat::average_exec_per_sec:"))
      figures_.inputs_per_second = *speed;

    // "#512 NEW cov: 1223 ft: 1224 corp: 9/41b lim: 4 exec/s: 256 rss: 50Mb"
    const std::optional<int64_t> edges =
        line.starts_with('#') ? number_after(line, " cov:") : std::nullopt;
    if (!edges) return;
    if (figures_.coverage.empty()) first_seconds_ = seconds;
    figures_.inputs = number_after(line, "#").value_or(0);
    figures_.inputs_per_second = number_after(line, " exec/s:").value_or(0);
    figures_.corpus_inputs = number_after(line, " corp:").value_or(0);
    add_point({seconds - first_seconds_, *edges});
  }

  reporting::GroupList finish() override {
    if (figures_.coverage.empty()) return {};
    stage_.note = fmt::format("{} inputs", figures_.inputs);
    if (figures_.inputs_per_second > 0)  // libFuzzer gives 0 for a run of under a second.
      stage_.note += fmt::format(", {} a second", figures_.inputs_per_second);
    stage_.fuzzing = std::move(figures_);
    return {};
  }

 private:
  // The last point is always the latest. It stays if it is far enough from the one before.
  void add_point(FuzzFigures::Point point) {
    constexpr double kLeastStep = 1.05;
    constexpr double kLeastGapSeconds = 0.1;
    std::vector<FuzzFigures::Point>& points = figures_.coverage;
    if (points.size() >= 2) {
      const FuzzFigures::Point& earlier = points.end()[-2];
      if (points.back().edges == earlier.edges ||
          points.back().seconds < (earlier.seconds * kLeastStep) + kLeastGapSeconds) {
        points.pop_back();
      }
    }
    points.push_back(point);
  }

  Stage& stage_;
  FuzzFigures figures_;
  double first_seconds_ = 0;
};

}  // namespace

std::unique_ptr<StageLog> make_fuzz_log(Stage& stage) { return std::make_unique<FuzzLog>(stage); }

}  // namespace tensan::nightly
