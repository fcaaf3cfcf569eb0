#include "tensan/contracts/call.h"

#include <fmt/format.h>

#include <cstring>

namespace tensan::contracts {

size_t Call::index_of(std::string_view name) const {
  const std::span<const Argument> arguments = signature_.contract().arguments;
  const auto found =
      std::ranges::find(arguments, name, [](const Argument& each) { return each.name.view(); });
  return found == arguments.end() ? kNoArgument : static_cast<size_t>(found - arguments.begin());
}

bool Call::take_results() {
  for (const size_t index : Each(signature_.results() & referenced())) {
    if (!argument(index).sizes_others) continue;
    set(index, integer_at(index, 0));
    state_.has_returned = true;
  }
  return state_.has_returned;
}

// The leading dimension of an unused matrix is not checked, because versions of the C interfaces
// disagree on what it must be.
void Call::require_row_major_leading_dimensions() {
  for (const size_t index : Each(signature_.arrays())) {
    const size_t leading = argument(index).spacing;
    if (leading == kNoArgument || argument(leading).role != Role::kLeading) continue;
    const MatrixRegion& shape = need(index).shape;
    const bool is_cblas_band = shape.diagonal >= 0 && signature_.interface() == Interface::kCblas;
    const bool is_used = (state_.referenced & bit(index)) != 0;
    const int64_t least = !is_used ? -kAll : (is_cblas_band ? shape.height : shape.columns);
    state_.needs[leading].least = least;
    state_.illegal &= ~bit(leading);
    if (value(leading) < least) state_.illegal |= bit(leading);
  }
}

Footprint Call::footprint(size_t index, const MatrixRegion& shape) const {
  const size_t spacing = argument(index).spacing;
  if (spacing == kNoArgument) return {shape, StorageFormat::kColumns, 0};
  if (argument(spacing).role == Role::kIncrement)
    return {shape, StorageFormat::kStrided, value(spacing)};
  if (!is_row_major()) return {shape, StorageFormat::kColumns, value(spacing)};
  if (signature_.interface() == Interface::kCblas)
    return {shape, StorageFormat::kRows, value(spacing)};

  // LAPACKE transposes the whole of any matrix but a triangle or a band.
  MatrixRegion copied = shape;
  if (shape.diagonal < 0 && shape.rows != shape.columns) copied.below = copied.above = kAll;
  copied.skipped = 0;
  return {copied, StorageFormat::kRowsOfBandArray, value(spacing)};
}

int64_t Call::integer_at(size_t index, int64_t offset) const {
  const auto read = [&](auto integer) {
    const auto size = static_cast<int64_t>(sizeof integer);
    std::memcpy(&integer, static_cast<const char*>(address(index)) + (offset * size),
                sizeof integer);
    return int64_t{integer};
  };
  return signature_.integer_bytes() == sizeof(int32_t) ? read(int32_t{}) : read(int64_t{});
}

std::string Call::name() const {
  const std::string_view routine = signature_.routine().name.view();
  if (signature_.interface() == Interface::kFortran) return std::string(routine);
  return symbol_name(routine, signature_.interface());
}

std::string_view Call::scalars(std::span<char> buffer) const {
  size_t size = 0;
  const auto add = [&]<class... Args>(fmt::format_string<const Args&...> format,
                                      const Args&... args) {
    const size_t room = buffer.size() - size;
    size += std::min(room, fmt::format_to_n(buffer.data() + size, room, format, args...).size);
  };
  if (is_row_major()) add(" {}", "layout=row-major");
  for (const size_t index : Each(signature_.passed())) {
    const Role role = argument(index).role;
    const std::string_view name = argument(index).name.view();
    if (role == Role::kLetter && value(index) > ' ' && value(index) <= '~') {
      add(" {}='{}'", name, static_cast<char>(value(index)));
    } else if (role == Role::kLetter) {
      add(" {}=?", name);
    } else if (role <= Role::kLength) {
      add(" {}={}", name, value(index));
    }
  }
  return std::string_view(buffer.data(), size).substr(size > 0 ? 1 : 0);
}

std::string Call::scalars() const {
  std::array<char, 1024> buffer;
  return std::string(scalars(buffer));
}

}  // namespace tensan::contracts
