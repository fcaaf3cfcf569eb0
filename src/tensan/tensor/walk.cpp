#include "tensan/tensor/walk.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "tensan/engine/parallel_for.h"
#include "tensan/tensor/convert.h"

namespace tensan::internal {
namespace {

template <size_t kBytes>
void copy_steps(const std::byte* from, std::byte* to, Walk::Axis run) {
  for (int64_t i = 0; i < run.extent; ++i) {
    std::memcpy(to + (i * run.to_step * int64_t{kBytes}),
                from + (i * run.from_step * int64_t{kBytes}), kBytes);
  }
}

void copy_run(const std::byte* from, std::byte* to, Walk::Axis run, size_t element_bytes) {
  if (run.from_step == 1 && run.to_step == 1) {
    std::memcpy(to, from, static_cast<size_t>(run.extent) * element_bytes);
    return;
  }
  switch (element_bytes) {
    case 1: return copy_steps<1>(from, to, run);
    case 2: return copy_steps<2>(from, to, run);
    case 4: return copy_steps<4>(from, to, run);
    case 8: return copy_steps<8>(from, to, run);
    default: return copy_steps<16>(from, to, run);
  }
}

}  // namespace

Walk::Walk(const Shape& shape, const Strides& from, const Strides& to) {
  const std::span<const int64_t> extents = shape.extents();
  for (size_t i = 0; i < extents.size(); ++i) add({extents[i], from[i], to[i]});
}

Walk& Walk::add(Axis axis) {
  size_ *= axis.extent;
  if (size_ == 0 || axis.extent == 1) return *this;
  if (const Axis outer = inner(); count_ > 0 && outer.from_step == axis.from_step * axis.extent &&
                                  outer.to_step == axis.to_step * axis.extent) {
    axis.extent *= outer.extent;
    --count_;
  }
  axes_[count_++] = axis;
  return *this;
}

Walk Walk::backwards() const {
  Walk walk;
  for (size_t i = 0; i < count_; ++i) {
    walk.add({axes_[i].extent, axes_[i].to_step, axes_[i].from_step});
  }
  walk.size_ = size_;
  return walk;
}

std::array<int64_t, 2> Walk::offsets_of(int64_t index) const {
  std::array<int64_t, 2> offsets = {};
  for (size_t i = count_; i > 0; --i) {
    const Axis& axis = axes_[i - 1];
    offsets[0] += index % axis.extent * axis.from_step;
    offsets[1] += index % axis.extent * axis.to_step;
    index /= axis.extent;
  }
  return offsets;
}

// Calls run(from offset, to offset, length) for each stretch of the innermost loop.
template <class Run>
void Walk::for_each_run(int64_t first, int64_t last, const Run& run) const {
  if (first >= last) return;
  const Axis innermost = inner();
  const size_t outer_count = count_ > 0 ? count_ - 1 : 0;
  std::array<int64_t, 64> positions;
  int64_t from = 0;
  int64_t to = 0;
  int64_t rest = first / innermost.extent;
  for (size_t i = outer_count; i > 0; --i) {
    const Axis& axis = axes_[i - 1];
    positions[i - 1] = rest % axis.extent;
    rest /= axis.extent;
    from += positions[i - 1] * axis.from_step;
    to += positions[i - 1] * axis.to_step;
  }

  for (int64_t start = first % innermost.extent; first < last; start = 0) {
    const int64_t length = std::min(innermost.extent - start, last - first);
    run(from + (start * innermost.from_step), to + (start * innermost.to_step), length);
    first += length;
    for (size_t i = outer_count; i > 0; --i) {
      const Axis& axis = axes_[i - 1];
      const int64_t move = positions[i - 1] + 1 < axis.extent ? 1 : 1 - axis.extent;
      positions[i - 1] += move;
      from += move * axis.from_step;
      to += move * axis.to_step;
      if (move == 1) break;
    }
  }
}

void Walk::copy_plain(const std::byte* from, std::byte* to, size_t element_bytes,
                      bool parallel) const {
  const auto width = static_cast<int64_t>(element_bytes);
  const Axis steps = inner();
  const auto copy_range = [&](int64_t first, int64_t last) {
    for_each_run(first, last, [&](int64_t source, int64_t target, int64_t length) {
      copy_run(from + (source * width), to + (target * width),
               {length, steps.from_step, steps.to_step}, element_bytes);
    });
  };
  constexpr int64_t kGrain = 32768;
  parallel&& size_ > kGrain ? tensan::parallel_for(0, size_, kGrain, copy_range)
                            : copy_range(0, size_);
}

// A transposition touches a new cache line with every element on one side. Walking it in strips
// keeps those lines cached until their other elements are wanted.
void Walk::copy_tiled(const std::byte* from, std::byte* to, size_t element_bytes,
                      bool parallel) const {
  constexpr int64_t kStrip = 32;
  const Axis last = inner();
  const auto scattered_step = [&](const Axis& axis) {
    return std::abs(std::abs(last.from_step) > std::abs(last.to_step) ? axis.from_step
                                                                      : axis.to_step);
  };
  size_t closest = 0;
  for (size_t i = 1; i < count_; ++i) {
    if (scattered_step(axes_[i]) <= scattered_step(axes_[closest])) closest = i;
  }
  if (size_ == 0 || last.extent < 2 * kStrip || closest + 1 == count_ ||
      scattered_step(last) < kStrip) {
    return copy_plain(from, to, element_bytes, parallel);
  }

  const auto copy_strips = [&](int64_t start, int64_t strips, int64_t length) {
    Walk walk;
    for (size_t i = 0; i + 1 < count_; ++i) {
      if (i != closest) walk.add(axes_[i]);
    }
    walk.add({strips, length * last.from_step, length * last.to_step});
    walk.add(axes_[closest]).add({length, last.from_step, last.to_step});
    const int64_t skipped_bytes = start * static_cast<int64_t>(element_bytes);
    walk.copy_plain(from + (skipped_bytes * last.from_step), to + (skipped_bytes * last.to_step),
                    element_bytes, parallel);
  };
  const int64_t remainder = last.extent % kStrip;
  copy_strips(0, last.extent / kStrip, kStrip);
  if (remainder > 0) copy_strips(last.extent - remainder, 1, remainder);
}

void Walk::copy(const std::byte* from, std::byte* to, size_t element_bytes) const {
  copy_tiled(from, to, element_bytes, /*parallel=*/false);
}

void Walk::copy_in_parallel(const std::byte* from, std::byte* to, size_t element_bytes) const {
  copy_tiled(from, to, element_bytes, /*parallel=*/true);
}

void Walk::gather(const std::byte* from, int64_t first, int64_t last, std::byte* dense,
                  size_t element_bytes) const {
  const auto width = static_cast<int64_t>(element_bytes);
  const int64_t step = inner().from_step;
  for_each_run(first, last, [&](int64_t source, int64_t /*target*/, int64_t length) {
    copy_run(from + (source * width), dense, {length, step, 1}, element_bytes);
    dense += length * width;
  });
}

void Walk::scatter(const std::byte* dense, int64_t first, int64_t last, std::byte* source,
                   DType dtype, bool adds) const {
  const size_t size_bytes = element_bytes(dtype);
  const auto width = static_cast<int64_t>(size_bytes);
  const int64_t step = inner().from_step;
  for_each_run(first, last, [&](int64_t place, int64_t /*target*/, int64_t length) {
    adds ? internal::accumulate(dtype, dense, 1, source + (place * width), step, length)
         : copy_run(dense, source + (place * width), {length, 1, step}, size_bytes);
    dense += length * width;
  });
}

void Walk::accumulate(DType dtype, const std::byte* from, std::byte* to) const {
  const auto width = static_cast<int64_t>(element_bytes(dtype));
  const Axis steps = inner();
  for_each_run(0, size_, [&](int64_t source, int64_t target, int64_t length) {
    internal::accumulate(dtype, from + (source * width), steps.from_step, to + (target * width),
                         steps.to_step, length);
  });
}

}  // namespace tensan::internal
