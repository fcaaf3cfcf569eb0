#include "tensan/ops/network/window.h"

namespace tensan::internal {

SizePair pair_of(const Params& params, std::string_view name, int64_t least) {
  const std::span<const int64_t> values = params.integers(name);
  if (values.empty() || values.size() > 2 || std::ranges::min(values) < least ||
      std::ranges::max(values) > INT32_MAX) {
    fail("expected {} to be one or two numbers from {} to {}, got ({})", name, least, INT32_MAX,
         to_string(params[name]));
  }
  return {values.front(), values.back()};
}

void Slide::count_windows(bool ceil_mode) {
  const int64_t padded = checked_add(extent, checked_add(before, after));
  const int64_t span = checked_add(checked_multiply(taps - 1, dilation), 1);
  const int64_t slack = checked_add(padded - span, ceil_mode ? stride - 1 : 0);
  if (slack < 0)
    fail("expected an extent of at least {}, the window's, got {} with the padding", span, padded);
  count = (slack / stride) + 1;
  // As in PyTorch, no window starts in the trailing padding.
  if (ceil_mode && place(count - 1, 0) >= extent) --count;
}

Shape sample_images(Sampler& sampler, int64_t channels, SizePair window) {
  const int64_t height = window[0] + sampler.between(0, 6);
  const int64_t width = window[1] + sampler.between(0, sampler.one_in(4) ? 30 : 6);
  if (sampler.size() == 0) {
    const Shape image = {channels, height, width};
    return sampler.one_in(4) ? image : Shape{sampler.extent(3)}.append(image);
  }
  const int64_t count = sampler.between(1, 3);
  return {count, channels, height + (sampler.size() / (count * channels * (width + 40))),
          width + 40};
}

std::vector<int64_t> sample_pair(Sampler& sampler, int64_t least, int64_t most) {
  std::vector<int64_t> values = {sampler.between(least, most)};
  if (sampler.coin()) values.push_back(sampler.between(least, most));
  return values;
}

}  // namespace tensan::internal
