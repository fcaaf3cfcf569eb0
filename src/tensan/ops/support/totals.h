// Adding terms to scattered places of an output, in a type that may be wider than the output's.
#pragma once

#include "tensan/ops/support/kernel.h"

namespace tensan::internal {

// How many totals of `bytes_each` to hold at a time: as many as fit in a quarter of the tensor's
// size, or in kLeastBytes if that is more.
inline int64_t window_length(const TensorSpec& spec, int64_t bytes_each) {
  constexpr int64_t kLeastBytes = 256 << 10;
  return std::max(kLeastBytes, static_cast<int64_t>(spec.size_bytes()) / 4) / bytes_each;
}

// The totals of one window of the output. Terms for other places are ignored.
template <class T>
struct Totals {
  bool overlaps(Interval places) const {
    return places.first < window.last && places.last > window.first;
  }

  void add(int64_t place, T term) const {
    if (overlaps({place, place + 1})) values[place - window.first] += term;
  }

  // Adds scale(term) for `count` terms from `from` on, to the places from `to` on.
  template <class Term, class Scale = std::identity>
  void add(int64_t to, Block<Term>& terms, int64_t from, int64_t count, Scale scale = {}) const {
    const int64_t first = std::max(to, window.first);
    for_each_block(first, std::min(to + count, window.last) - first,
                   [&](int64_t place, int64_t length) {
                     const Term* each = terms.read(from + (place - to), length);
                     T* sums = values + (place - window.first);
                     for (int64_t i = 0; i < length; ++i)
                       sums[i] = plus<T>(sums[i], scale(each[i]));
                   });
  }

  Interval window;
  T* values;
};

// Calls add_all(totals) for each window of the output, and stores the totals. They start as
// `initial`, or as zeros if that is null. An output of type T is one window.
template <class T, class AddAll>
void add_up(const InputView* initial, const OutputView& output, const AddAll& add_all) {
  const int64_t count = count_of(output);
  if (output.dtype == kDTypeOf<T> || count == 0) {
    initial != nullptr ? convert_all(*initial, output) : clear(output);
    return add_all(Totals<T>{{0, count}, reinterpret_cast<T*>(output.data)});
  }
  const int64_t length = std::min(count, window_length(output, sizeof(T)));
  const Scratch<T> values("totals", length);
  for (int64_t first = 0; first < count; first += length) {
    const Interval window = {first, std::min(count, first + length)};
    if (initial != nullptr) {
      Elements(*initial).read(first, window.size(), kDTypeOf<T>, values.data());
    } else {
      std::fill_n(values.data(), window.size(), T(0));
    }
    add_all(Totals<T>{window, values.data()});
    convert(kDTypeOf<T>, values.data(), output.dtype, address(output, first), window.size());
  }
}

}  // namespace tensan::internal
