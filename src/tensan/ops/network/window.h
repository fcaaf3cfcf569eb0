// The geometry of a window that slides over images, for convolution and pooling.
#pragma once

#include "tensan/ops/network/family.h"

namespace tensan::internal {

using SizePair = std::array<int64_t, 2>;  // Height, width.

// Throws Error unless the parameter is one or two numbers from `least` to 2^31 - 1.
SizePair pair_of(const Params& params, std::string_view name, int64_t least);

// The window along one axis.
struct Slide {
  int64_t extent;  // The input's.
  int64_t taps;
  int64_t stride;
  int64_t dilation;
  int64_t before;  // Padding.
  int64_t after;
  int64_t count = 0;  // The output's extent.

  // Sets `count`. Throws Error if not even one window fits.
  void count_windows(bool ceil_mode);

  // Where in the input a tap of a window is. It may be in the padding.
  int64_t place(int64_t window, int64_t tap) const {
    return (window * stride) + (tap * dilation) - before;
  }

  // The taps of one window, and the windows for one tap, that are inside the input, not
  // in the padding.
  Interval taps_inside(int64_t window) const { return inside(place(window, 0), dilation, taps); }
  Interval windows_inside(int64_t tap) const { return inside(place(0, tap), stride, count); }

 private:
  Interval inside(int64_t start, int64_t step, int64_t most) const {
    const int64_t first = std::min(most, start < 0 ? div_ceil(-start, step) : 0);
    return {first, std::clamp(start < extent ? div_ceil(extent - start, step) : 0, first, most)};
  }
};

// Samples the shape of images that are large enough for `window`.
Shape sample_images(Sampler& sampler, int64_t channels, SizePair window);

// Samples one number or two, from `least` to `most`.
std::vector<int64_t> sample_pair(Sampler& sampler, int64_t least, int64_t most);

}  // namespace tensan::internal
