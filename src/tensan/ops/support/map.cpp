#include "tensan/ops/support/map.h"

#include <memory>

#include "tensan/ops/support/kernel.h"
#include "tensan/ops/support/sum.h"

namespace tensan::internal {
namespace {

// A loop with its inputs, broadcast to one shape.
struct Mapping {
  Mapping(const TypedLoop& typed_loop, std::span<const InputView> views, const Shape& shape)
      : loop(typed_loop),
        inputs(views),
        block_length(std::min(kBlockLength, shape.element_count())) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (count_of(inputs[i]) == shape.element_count()) {
        elements[i].emplace(inputs[i]);
      } else {
        elements[i].emplace(inputs[i], shape);
      }
      is_direct = is_direct && elements[i]->is_direct(loop.takes);
    }
  }

  const TypedLoop& loop;
  const std::span<const InputView> inputs;
  const int64_t block_length;
  std::array<std::optional<Elements>, kMostMapInputs> elements;
  bool is_direct = true;
};

// One thread's reader of the inputs. An input that is broadcast, strided or converted is copied
// through a buffer.
class MapReader {
 public:
  explicit MapReader(const Mapping& mapping) : mapping_(mapping) {
    const DType dtype = mapping.loop.takes;
    for (size_t i = 0; i < mapping.inputs.size(); ++i) {
      if (mapping.elements[i]->is_direct(dtype)) continue;
      blocks_[i].allocate("block", mapping.block_length, element_bytes(dtype));
      if (is_constant(i))
        mapping.elements[i]->read(0, mapping.block_length, dtype, blocks_[i].bytes());
    }
  }

  void read(int64_t first, int64_t count, std::byte* to) const {
    if (mapping_.is_direct) return compute(first, count, to);
    const int64_t width = width_of(mapping_.loop.gives);
    for_each_block(first, count, [&](int64_t start, int64_t length) {
      compute(start, length, to + ((start - first) * width));
    });
  }

 private:
  bool is_constant(size_t input) const { return count_of(mapping_.inputs[input]) == 1; }

  void compute(int64_t first, int64_t count, std::byte* to) const {
    std::array<const void*, kMostMapInputs> arrays = {};
    for (size_t i = 0; i < mapping_.inputs.size(); ++i) {
      const Elements& elements = *mapping_.elements[i];
      std::byte* block = blocks_[i].bytes();
      if (block != nullptr && !is_constant(i))
        elements.read(first, count, mapping_.loop.takes, block);
      arrays[i] = block != nullptr ? block : elements.at(first);
    }
    mapping_.loop.loop(arrays.data(), to, count);
  }

  const Mapping& mapping_;
  std::array<Scratchpad, kMostMapInputs> blocks_;
};

}  // namespace

void map_elements(const TypedLoop& loop, std::span<const InputView> inputs,
                  const OutputView& output) {
  const Mapping mapping(loop, inputs, output.shape);
  const Elements results(output);
  tensan::parallel_for(0, count_of(output), grain_for(1), [&](int64_t first, int64_t last) {
    const MapReader reader(mapping);
    if (results.is_direct(loop.gives)) return reader.read(first, last - first, results.at(first));
    const Scratchpad block("results", mapping.block_length, loop.gives);
    for_each_block(first, last - first, [&](int64_t start, int64_t count) {
      reader.read(start, count, block.bytes());
      results.write(start, count, loop.gives, block.bytes());
    });
  });
}

void map_and_sum(const TypedLoop& loop, std::span<const InputView> inputs, const Shape& shape,
                 const OutputView& output, double divisor) {
  if (count_of(output) == shape.element_count() && divisor == 1) {
    return map_elements(loop, inputs, {{output.dtype, shape}, output.data});
  }
  const Mapping mapping(loop, inputs, shape);
  const auto make_reader = [&]() -> TermReader {
    return std::bind_front(&MapReader::read, std::make_shared<MapReader>(mapping));
  };
  sum_over({loop.gives, shape}, make_reader, repeated_axes(shape, output.shape), output, divisor);
}

}  // namespace tensan::internal
