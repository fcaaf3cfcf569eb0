#include "tensan/nightly/plot.h"

#include <fmt/format.h>

#include <algorithm>

namespace tensan::nightly {

// The axis starts at the corpus's own coverage, since a night adds little to that.
std::string plot_coverage(std::span<const FuzzFigures::Point> points) {
  constexpr double kLeft = 46;
  constexpr double kRight = 294;
  constexpr double kTop = 10;
  constexpr double kBottom = 90;
  constexpr double kFloor = kBottom - 6;
  const auto [least, most] = std::ranges::minmax(points, {}, &FuzzFigures::Point::edges);
  const double seconds = std::max(points.back().seconds, 0.1);
  const double gain = static_cast<double>(most.edges) - static_cast<double>(least.edges);

  std::string path;
  for (const FuzzFigures::Point& point : points) {
    const double x = kLeft + ((kRight - kLeft) * point.seconds / seconds);
    const double above = static_cast<double>(point.edges) - static_cast<double>(least.edges);
    const double y = kFloor - ((kFloor - kTop) * above / std::max(gain, 1.0));
    path +=
        path.empty() ? fmt::format("M{:.1f} {:.1f}", x, y) : fmt::format("H{:.1f}V{:.1f}", x, y);
  }
  const auto label = [](double x, double y, const char* anchor, const std::string& text) {
    return fmt::format(R"(<text x="{}" y="{}" text-anchor="{}">{}</text>)", x, y, anchor, text);
  };
  return fmt::format(
             R"(<svg viewBox="0 0 300 108" role="img" aria-label="From {} to {} edges in {}">)"
             R"(<path class="axis" d="M{} {}V{}H{}"/><path class="curve" d="{}"/>)",
             least.edges, most.edges, format_duration(seconds), kLeft, kTop, kBottom, kRight,
             path) +
         label(kLeft - 5, kFloor + 4, "end", std::to_string(least.edges)) +
         (gain > 0 ? label(kLeft - 5, kTop + 4, "end", std::to_string(most.edges)) : "") +
         label(kLeft, kBottom + 14, "start", "0") +
         label((kLeft + kRight) / 2, kBottom + 14, "middle", "edges covered") +
         label(kRight, kBottom + 14, "end", format_duration(seconds)) + "</svg>\n";
}

}  // namespace tensan::nightly
