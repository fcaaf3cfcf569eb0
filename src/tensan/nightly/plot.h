#pragma once

#include <span>
#include <string>

#include "tensan/nightly/summary.h"

namespace tensan::nightly {

// Covered edges over time, as an SVG element. `points` must not be empty.
std::string plot_coverage(std::span<const FuzzFigures::Point> points);

}  // namespace tensan::nightly
