// Each element becomes one unsigned key with its place in the low half. No two keys are then equal,
// so any sort of them is stable.

#include "tensan/ops/ordering/ranking.h"

#include <hwy/contrib/sort/vqsort.h>

#include <bit>

#include "tensan/diag/tsan.h"
#include "tensan/ops/support/kernel.h"

namespace tensan::internal {
namespace {

template <class T>
using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

// Ascends as the values do. Both zeros have one key, and every NaN has the last.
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
    const HiddenFromTsan hidden(TsanAudit::active());  // The first call stores Highway's choice.
    hwy::Sorter()(keys, static_cast<size_t>(length), hwy::SortAscending());
  }
}

template <class T>
void rank_as(const InputView& rows, int64_t length, int64_t count, bool descending,
             int64_t* places) {
  using Key = decltype(with_place(Bits<T>(), 0));
  const Source<T> x(rows);
  const Bits<T> flip = descending ? ~Bits<T>{0} : 0;
  constexpr int64_t kStepsPerElement = 8;
  tensan::parallel_for(0, count_of(x) / length, grain_for(length * kStepsPerElement),
                       [&](int64_t first, int64_t last) {
                         const Scratch<Key> keys("keys", length);
                         for (int64_t row = first; row < last; ++row) {
                           for (int64_t i = 0; i < length; ++i)
                             keys[i] = with_place(order_key(x[(row * length) + i]) ^ flip, i);
                           sort_keys(keys.data(), length, count);
                           for (int64_t i = 0; i < count; ++i)
                             places[(row * count) + i] = place_of(keys[i]);
                         }
                       });
}

}  // namespace

void rank_rows(const InputView& rows, int64_t length, int64_t count, bool descending,
               int64_t* places) {
  DType dtype = working_dtype(rows.dtype);
  if (dtype == DType::kFloat32 && length > UINT32_MAX) dtype = DType::kFloat64;
  visit<kWorkingReals>(dtype,
                       [&]<class T> { rank_as<T>(rows, length, count, descending, places); });
}

}  // namespace tensan::internal
