#include "tensan/ops/support/map.h"

#include "tensan/ops/support/kernel.h"
#include "tensan/ops/support/sum.h"

namespace tensan::internal {
namespace {

// An operand that is broadcast or converted goes through a block of this many elements.
constexpr int64_t kBlockLength = 1024;

class Mapping {
 public:
  Mapping(const TypedLoop& loop, std::span<const InputView> inputs, const OutputView& output)
      : loop_(loop), inputs_(inputs), output_(output), direct_(output.dtype == loop.gives) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      direct_ = direct_ && !is_broadcast(i) && inputs[i].dtype == loop.takes;
      if (!is_broadcast(i)) continue;
      walks_[i] = Walk::gathering(output.shape, broadcast_strides(inputs[i].shape, output.shape));
    }
  }

  void run(int64_t first, int64_t last) const {
    std::array<const void*, kMostMapInputs> arrays = {};
    if (direct_) {
      for (size_t i = 0; i < inputs_.size(); ++i) arrays[i] = address(inputs_[i], first);
      return loop_.loop(arrays.data(), address(output_, first), last - first);
    }

    const int64_t length = std::min(kBlockLength, last - first);
    WorkspaceLayout layout;
    const auto spare = layout.add<Complex>("unconverted", length);
    std::array<std::optional<Slice<std::byte>>, kMostMapInputs> blocks;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      blocks[i] = layout.add<std::byte>("block", length * width_of(loop_.takes));
    }
    const Workspace workspace(layout);
    auto* unconverted = reinterpret_cast<std::byte*>(workspace[spare].data());

    for (int64_t start = first; start < last; start += length) {
      const int64_t count = std::min(length, last - start);
      for (size_t i = 0; i < inputs_.size(); ++i) {
        if (start > first && count_of(inputs_[i]) == 1) continue;  // Its block is still right.
        arrays[i] = fetch(i, start, count, workspace[*blocks[i]].data(), unconverted);
      }
      const bool converts = output_.dtype != loop_.gives;
      loop_.loop(arrays.data(), converts ? unconverted : address(output_, start), count);
      if (converts)
        convert(loop_.gives, unconverted, output_.dtype, address(output_, start), count);
    }
  }

 private:
  bool is_broadcast(size_t index) const { return count_of(inputs_[index]) != count_of(output_); }

  const std::byte* fetch(size_t index, int64_t start, int64_t count, std::byte* block,
                         std::byte* unconverted) const {
    const InputView& input = inputs_[index];
    const bool converts = input.dtype != loop_.takes;
    std::byte* gathered = converts ? unconverted : block;
    if (is_broadcast(index)) {
      walks_[index].gather(input.data, start, start + count, gathered, element_bytes(input.dtype));
    }
    const std::byte* elements = is_broadcast(index) ? gathered : address(input, start);
    if (converts) convert(input.dtype, elements, loop_.takes, block, count);
    return converts ? block : elements;
  }

  const TypedLoop& loop_;
  const std::span<const InputView> inputs_;
  const OutputView& output_;
  bool direct_;
  std::array<Walk, kMostMapInputs> walks_;
};

}  // namespace

void map_elements(const TypedLoop& loop, std::span<const InputView> inputs,
                  const OutputView& output) {
  const Mapping mapping(loop, inputs, output);
  tensan::parallel_for(0, count_of(output), grain_for(1),
                       [&](int64_t first, int64_t last) { mapping.run(first, last); });
}

void map_and_sum(const TypedLoop& loop, std::span<const InputView> inputs, const Shape& shape,
                 const OutputView& output) {
  if (count_of(output) == shape.element_count()) {
    return map_elements(loop, inputs, {{output.dtype, shape}, output.data});
  }
  const Temporary terms("terms", loop.gives, shape);
  map_elements(loop, inputs, terms);
  sum_to_shape(as_input(terms), output);
}

}  // namespace tensan::internal
