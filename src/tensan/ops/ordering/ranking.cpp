// Each element becomes one unsigned key with its index in the low half. No two keys are then equal,
// so any sort of them is stable.

#include "tensan/ops/ordering/ranking.h"

#include <hwy/contrib/sort/vqsort.h>

#include <bit>

#include "tensan/base/sanitizers/tsan.h"
#include "tensan/ops/support/kernel.h"

namespace tensan::internal {
namespace {

template <class T>
using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

// An unsigned key that sorts in the same order as the values. 0.0 and -0.0 get the same key, and
// every NaN gets the largest.
template <class T>
Bits<T> order_key(T value) {
  constexpr Bits<T> kSign = Bits<T>{1} << ((8 * sizeof(T)) - 1);
  if constexpr (std::is_integral_v<T>) {
    return static_cast<Bits<T>>(value) ^ kSign;
  } else {
    const auto bits = std::bit_cast<Bits<T>>(value + 0);
    return is_nan(value) ? ~Bits<T>{0} : ((bits & kSign) != 0 ? ~bits : bits | kSign);
  }
}

uint64_t with_place(uint32_t key, int64_t place) {
  return (uint64_t{key} << 32) | static_cast<uint64_t>(place);
}
hwy::uint128_t with_place(uint64_t key, int64_t place) {
  return {static_cast<uint64_t>(place), key};
}
int64_t place_of(uint64_t key) { return static_cast<int64_t>(key & UINT32_MAX); }
int64_t place_of(hwy::uint128_t key) { return static_cast<int64_t>(key.lo); }

template <class Key>
void sort_keys(Key* keys, int64_t length, int64_t count) {
  constexpr int64_t kShortestForVectors = 48;
  if (count < length / 32) {
    std::partial_sort(keys, keys + count, keys + length);
  } else if (length < kShortestForVectors) {
    std::sort(keys, keys + length);
  } else {
    // Highway's first call writes its choice of instruction set to a global.
    const HiddenFromTsan hidden(TsanAudit::active());
    hwy::Sorter()(keys, static_cast<size_t>(length), hwy::SortAscending());
  }
}

template <class T>
void rank_as(const Elements& x, const Rows& rows, int64_t count, bool descending,
             const RankVisitor& visitor) {
  using Key = decltype(with_place(Bits<T>(), 0));
  const Bits<T> flip = descending ? ~Bits<T>{0} : 0;
  // Whenever there are this many keys, all but the first `count` are dropped.
  const int64_t capacity = count > rows.length / 4
                               ? rows.length
                               : std::min(rows.length, (2 * count) + (32 * kBlockLength));
  constexpr int64_t kStepsPerElement = 8;
  tensan::parallel_for(0, rows.count, grain_for(rows.length * kStepsPerElement),
                       [&](int64_t first_row, int64_t last_row) {
                         const Scratch<Key> keys("keys", capacity);
                         Block<T> block(x);
                         std::array<int64_t, kBlockLength> places;
                         for (int64_t row = first_row; row < last_row; ++row) {
                           int64_t size = 0;
                           for_each_block(0, rows.length, [&](int64_t first, int64_t length) {
                             if (size + length > capacity)
                               sort_keys(keys.data(), std::exchange(size, count), count);
                             const T* values = block.read((row * rows.length) + first, length);
                             Key* next = &keys[std::exchange(size, size + length)];
                             for (int64_t i = 0; i < length; ++i)
                               next[i] = with_place(order_key(values[i]) ^ flip, first + i);
                           });
                           sort_keys(keys.data(), size, count);
                           for_each_block(0, count, [&](int64_t first, int64_t length) {
                             std::transform(&keys[first], &keys[first] + length, places.begin(),
                                            [](const Key& key) { return place_of(key); });
                             visitor(row, first,
                                     std::span(places).first(static_cast<size_t>(length)));
                           });
                         }
                       });
}

}  // namespace

void rank_rows(const Elements& x, const Rows& rows, int64_t count, bool descending,
               const RankVisitor& visitor) {
  // A float holds any one-byte value exactly, and makes a shorter key than an int64.
  DType dtype = element_bytes(x.dtype()) == 1 ? DType::kFloat32 : working_dtype(x.dtype());
  if (dtype == DType::kFloat32 && rows.length > UINT32_MAX) dtype = DType::kFloat64;
  visit<kWorkingReals>(dtype, [&]<class T> { rank_as<T>(x, rows, count, descending, visitor); });
}

}  // namespace tensan::internal
