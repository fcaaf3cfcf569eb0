// Kernels that work along some axes see their operands as matrices, whose rows run along those
// axes. A thread takes a band of rows, and sweeps over it as often as it needs, one tile at a time.
// Only that tile is converted and made dense. Operands that need neither are used where they are.
#pragma once

#include <optional>

#include "tensan/ops/support/kernel.h"

namespace tensan::internal {

struct Tile {
  Interval rows;
  Interval columns;

  int64_t size() const { return rows.size() * columns.size(); }
};

// Moves tiles between one operand and dense arrays.
class TileAccess {
 public:
  template <class View>
  TileAccess(const View& view, AxisSet axes)
      : rows_(view.shape, axes),
        is_interleaved_(
            interleaves(view.shape, strides_of({TensorSpec(view), nullptr, view.strides}), axes)),
        elements_(view, is_interleaved_ ? axes ^ (only_axis(view.shape.rank()) - 1) : axes) {}

  const Elements& elements() const { return elements_; }
  bool is_direct(DType dtype) const { return !is_interleaved_ && elements_.is_direct(dtype); }

  // Whether rows lie closer together in memory than the elements of one row do.
  bool is_interleaved() const { return is_interleaved_; }

  // If it is interleaved, `spare` must have room for the tile too.
  void read(const Tile& tile, DType dtype, std::byte* to, std::byte* spare) const;
  void write(const Tile& tile, DType dtype, const std::byte* from, std::byte* spare) const;

 private:
  static bool interleaves(const Shape& shape, const Strides& strides, AxisSet axes);

  template <class Visitor>
  void for_each_line(const Tile& tile, const Visitor& visitor) const;

  Rows rows_;
  bool is_interleaved_;
  Elements elements_;  // By columns if it is interleaved, and otherwise by rows.
};

// The operands of a row kernel. They all have the same shape.
struct RowOperands {
  AxisSet axes;
  const InputView* x;
  const InputView* other = nullptr;
  const OutputView* out = nullptr;
};

// How a job is cut up. That depends on its operands, and never on the number of threads.
struct RowPlan {
  static constexpr int64_t kMostBandRows = 256;

  RowPlan(DType working, const RowOperands& operands);

  int64_t band_count() const { return div_ceil(rows.count, band_rows); }

  DType dtype;
  Rows rows;
  std::array<std::optional<TileAccess>, 3> access;  // x, other and out.
  bool is_direct = true;
  bool is_interleaved = false;
  int64_t band_rows;
  int64_t tile_length;
};

// The part of Band that does not depend on the element type.
class BandMemory {
 public:
  explicit BandMemory(const RowPlan& plan);

  void move_to(int64_t band, Interval columns);

  int64_t index() const { return whole_.rows.first / plan_.band_rows; }
  int64_t first_row() const { return whole_.rows.first; }
  int64_t row_count() const { return whole_.rows.size(); }
  int64_t tile_index() const { return loaded_; }
  int64_t tile_count() const { return div_ceil(whole_.columns.size(), plan_.tile_length); }

  // Whether each piece is a whole row. If so, `out` keeps its contents from one sweep to the next.
  bool has_whole_rows() const { return tile_count() <= 1; }

 protected:
  void load_tile(int64_t index);
  void store_tile();

  const RowPlan& plan_;
  Tile whole_ = {};
  Tile tile_ = {};
  std::array<std::byte*, 3> data_ = {};  // The tile of each operand.
  int64_t stride_ = 0;                   // Between a tile's rows.

 private:
  std::array<Scratchpad, 3> tiles_;
  Scratchpad spare_;
  int64_t loaded_ = -1;
};

// One value for each row of a band.
template <class T>
class PerRow {
 public:
  explicit PerRow(const BandMemory& band, const T& value = {})
      : first_(band.first_row()), count_(band.row_count()) {
    std::fill_n(values_.begin(), count_, value);
  }

  // From a tensor with one element for each row of the job.
  PerRow(const BandMemory& band, const Elements& elements) : PerRow(band) {
    elements.read(first_, count_, kDTypeOf<T>, values_.data());
  }
  void store(const Elements& elements) const {
    elements.write(first_, count_, kDTypeOf<T>, values_.data());
  }

  T& operator[](int64_t row) { return values_[static_cast<size_t>(row)]; }
  const T& operator[](int64_t row) const { return values_[static_cast<size_t>(row)]; }

 private:
  int64_t first_;
  int64_t count_;
  std::array<T, RowPlan::kMostBandRows> values_;
};

// The part of one row that is in a tile. It is never empty.
template <class T>
struct Piece {
  int64_t row;  // In the band.
  int64_t start;
  int64_t length;
  const T* x;
  const T* other;
  T* out;  // It may be the memory of `x`.
};

enum class Direction : uint8_t { kForwards, kBackwards };

template <class T>
class Band : public BandMemory {
 public:
  using BandMemory::BandMemory;

  // Calls visitor(piece) for all of each row, in order.
  template <class Visitor>
  void read(const Visitor& visitor, Direction direction = Direction::kForwards) {
    sweep(visitor, direction, /*stores=*/false);
  }

  // As read, but what the visitor leaves in `out` is the result. It must be the last sweep.
  template <class Visitor>
  void write(const Visitor& visitor, Direction direction = Direction::kForwards) {
    sweep(visitor, direction, /*stores=*/true);
  }

 private:
  template <class Visitor>
  void sweep(const Visitor& visitor, Direction direction, bool stores) {
    const int64_t count = tile_count();
    for (int64_t i = 0; i < count; ++i) {
      load_tile(direction == Direction::kForwards ? i : count - 1 - i);
      for (int64_t row = 0; row < row_count(); ++row) {
        const auto line = [&](std::byte* tile) {
          return tile == nullptr ? nullptr : reinterpret_cast<T*>(tile) + (row * stride_);
        };
        visitor(Piece<T>{row, tile_.columns.first, tile_.columns.size(), line(data_[0]),
                         line(data_[1]), line(data_[2])});
      }
      if (stores) store_tile();
    }
  }
};

// Calls body(band, segment) for each of `segments` equal stretches of each band, in parallel.
template <class T, class Body>
void for_each_segment(const RowPlan& plan, int64_t segments, const Body& body) {
  const int64_t length = div_ceil(plan.rows.length, segments);
  const int64_t items = plan.band_count() * segments;
  const bool is_serial = plan.access[2] && plan.access[2]->elements().adds();
  const int64_t grain = is_serial ? items + 1 : grain_for(plan.band_rows * (length + 8));
  tensan::parallel_for(0, items, grain, [&](int64_t first, int64_t last) {
    Band<T> band(plan);
    for (int64_t item = first; item < last; ++item) {
      const int64_t start = std::min(plan.rows.length, item % segments * length);
      band.move_to(item / segments, {start, std::min(plan.rows.length, start + length)});
      body(band, item % segments);
    }
  });
}

// Calls body(Band<T>&) for each band, in parallel.
template <class T, class Body>
void for_each_band(const RowOperands& operands, const Body& body) {
  for_each_segment<T>(RowPlan(kDTypeOf<T>, operands), 1,
                      [&](Band<T>& band, int64_t /*segment*/) { body(band); });
}

// A Summary is an accumulator. It receives the elements of a row, in order:
//
//   void add(const T* x, int64_t count);
//   void merge(const Summary& later);
//
// It is a trivial type, and starts as all zeros.
template <class Summary, class T>
PerRow<Summary> summarise(Band<T>& band) {
  PerRow<Summary> summaries(band);
  band.read([&](const Piece<T>& piece) { summaries[piece.row].add(piece.x, piece.length); });
  return summaries;
}

// Writes finish(summary) for each row. If there are few rows, each row is split among threads.
template <class Summary, class T, class Finish>
void reduce_rows(const InputView& x, AxisSet axes, const OutputView& output, const Finish& finish) {
  using Result = decltype(finish(Summary()));
  constexpr int64_t kMostPartials = 4096;
  constexpr int64_t kShortestSegment = 65536;
  const RowPlan plan(kDTypeOf<T>, {axes, &x});
  const int64_t rows = plan.rows.count;
  const int64_t segments =
      std::max<int64_t>(1, std::min(plan.rows.length / kShortestSegment, kMostPartials / rows));
  const Elements results(output);
  if (segments == 1) {
    return for_each_segment<T>(plan, 1, [&](Band<T>& band, int64_t /*segment*/) {
      const PerRow<Summary> summaries = summarise<Summary>(band);
      PerRow<Result> values(band);
      for (int64_t row = 0; row < band.row_count(); ++row) values[row] = finish(summaries[row]);
      values.store(results);
    });
  }
  const Scratch<Summary> partials("partial results", rows * segments);
  for_each_segment<T>(plan, segments, [&](Band<T>& band, int64_t segment) {
    const PerRow<Summary> summaries = summarise<Summary>(band);
    for (int64_t row = 0; row < band.row_count(); ++row)
      partials[((band.first_row() + row) * segments) + segment] = summaries[row];
  });
  for (int64_t row = 0; row < rows; ++row) {
    Summary& total = partials[row * segments];
    for (int64_t i = 1; i < segments; ++i) total.merge(partials[(row * segments) + i]);
    const Result value = finish(total);
    results.write(row, 1, kDTypeOf<Result>, &value);
  }
}

}  // namespace tensan::internal
