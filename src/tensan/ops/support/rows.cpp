#include "tensan/ops/support/rows.h"

namespace tensan::internal {
namespace {

// From a tile that is stored by columns to one that is stored by rows.
Walk transposition(const Tile& tile) {
  const int64_t rows = tile.rows.size();
  const int64_t columns = tile.columns.size();
  return Walk().add({rows, 1, columns}).add({columns, rows, 1});
}

}  // namespace

bool TileAccess::interleaves(const Shape& shape, const Strides& strides, AxisSet axes) {
  int64_t along = INT64_MAX;
  int64_t across = INT64_MAX;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const int64_t step = std::abs(strides[static_cast<size_t>(axis)]);
    int64_t& shortest = has_axis(axes, axis) ? along : across;
    if (shape[axis] > 1 && step > 0) shortest = std::min(shortest, step);
  }
  return across < along && along < INT64_MAX;
}

// Calls visitor(first element, count, elements before it in the tile), in the order of elements_.
template <class Visitor>
void TileAccess::for_each_line(const Tile& tile, const Visitor& visitor) const {
  const Interval lines = is_interleaved_ ? tile.columns : tile.rows;
  const Interval part = is_interleaved_ ? tile.rows : tile.columns;
  const int64_t length = is_interleaved_ ? rows_.count : rows_.length;
  if (part.size() == length) return visitor(lines.first * length, tile.size(), 0);
  for (int64_t i = 0; i < lines.size(); ++i)
    visitor(((lines.first + i) * length) + part.first, part.size(), i * part.size());
}

void TileAccess::read(const Tile& tile, DType dtype, std::byte* to, std::byte* spare) const {
  std::byte* lines = is_interleaved_ ? spare : to;
  const int64_t width = width_of(dtype);
  for_each_line(tile, [&](int64_t first, int64_t count, int64_t done) {
    elements_.read(first, count, dtype, lines + (done * width));
  });
  if (is_interleaved_) transposition(tile).copy(spare, to, element_bytes(dtype));
}

void TileAccess::write(const Tile& tile, DType dtype, const std::byte* from,
                       std::byte* spare) const {
  if (is_interleaved_) transposition(tile).backwards().copy(from, spare, element_bytes(dtype));
  const std::byte* lines = is_interleaved_ ? spare : from;
  const int64_t width = width_of(dtype);
  for_each_line(tile, [&](int64_t first, int64_t count, int64_t done) {
    elements_.write(first, count, dtype, lines + (done * width));
  });
}

RowPlan::RowPlan(DType working, const RowOperands& operands)
    : dtype(working), rows(operands.x->shape, operands.axes) {
  access[0].emplace(*operands.x, rows.axes);
  if (operands.other != nullptr) access[1].emplace(*operands.other, rows.axes);
  if (operands.out != nullptr) access[2].emplace(*operands.out, rows.axes);
  for (const std::optional<TileAccess>& each : access) {
    is_direct = is_direct && (!each || each->is_direct(dtype));
    is_interleaved = is_interleaved || (each && each->is_interleaved());
  }

  // The sizes keep a band of short rows in the L1 cache between sweeps, and any tile in L2.
  constexpr int64_t kShortBandElements = 2048;
  constexpr int64_t kTileBytes = 256 << 10;
  // Interleaved rows share cache lines, so a band takes several however long they are.
  constexpr int64_t kFewestInterleaved = 32;
  const int64_t length = std::max<int64_t>(rows.length, 1);
  band_rows = std::clamp(kShortBandElements / length, is_interleaved ? kFewestInterleaved : 1,
                         kMostBandRows);
  band_rows = std::clamp<int64_t>(rows.count, 1, band_rows);
  tile_length = is_direct ? length : std::min(length, kTileBytes / width_of(dtype) / band_rows);
}

BandMemory::BandMemory(const RowPlan& plan) : plan_(plan) {
  if (plan.is_direct) return;
  const int64_t count = plan.band_rows * plan.tile_length;
  for (size_t i = 0; i < tiles_.size(); ++i) {
    if (plan.access[i]) data_[i] = tiles_[i].allocate("tile", count, element_bytes(plan.dtype));
  }
  if (plan.is_interleaved) spare_.allocate("transposed tile", count, element_bytes(plan.dtype));
}

void BandMemory::move_to(int64_t band, Interval columns) {
  const int64_t first = band * plan_.band_rows;
  whole_ = {{first, std::min(plan_.rows.count, first + plan_.band_rows)}, columns};
  loaded_ = -1;
}

void BandMemory::load_tile(int64_t index) {
  if (std::exchange(loaded_, index) == index) return;
  const int64_t start = whole_.columns.first + (index * plan_.tile_length);
  tile_ = {whole_.rows, {start, std::min(whole_.columns.last, start + plan_.tile_length)}};
  stride_ = plan_.is_direct ? plan_.rows.length : tile_.columns.size();
  for (size_t i = 0; i < data_.size(); ++i) {
    const std::optional<TileAccess>& access = plan_.access[i];
    if (!access) continue;
    if (plan_.is_direct) {
      data_[i] = access->elements().at((first_row() * stride_) + start);
    } else if (i + 1 < data_.size()) {
      access->read(tile_, plan_.dtype, data_[i], spare_.bytes());
    }
  }
}

void BandMemory::store_tile() {
  if (!plan_.is_direct) plan_.access[2]->write(tile_, plan_.dtype, data_[2], spare_.bytes());
}

}  // namespace tensan::internal
