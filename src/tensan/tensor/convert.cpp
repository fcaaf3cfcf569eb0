#include "tensan/tensor/convert.h"

#include <algorithm>
#include <cstring>
#include <limits>

namespace tensan::internal {
namespace {

template <class T>
constexpr bool kIsComplexType = kComplexDTypes.contains(kDTypeOf<T>);

template <class To>
To truncated(double value) {
  using Via = std::conditional_t<sizeof(To) == 8, int64_t, int32_t>;
  constexpr Via kLeast = std::numeric_limits<Via>::min();
  const bool fits = value >= static_cast<double>(kLeast) && value < -static_cast<double>(kLeast);
  return static_cast<To>(fits ? static_cast<Via>(value) : kLeast);
}

template <class To, class From>
To converted(From value) {
  if constexpr (std::is_same_v<From, Float16>) {
    return converted<To>(static_cast<float>(value));
  } else if constexpr (std::is_same_v<To, bool>) {
    return value != From{};
  } else if constexpr (kIsComplexType<From> && !kIsComplexType<To>) {
    return converted<To>(value.real());
  } else if constexpr (kIsComplexType<To> && !kIsComplexType<From>) {
    return static_cast<typename To::value_type>(value);
  } else if constexpr (std::is_same_v<To, Float16>) {
    return Float16(static_cast<double>(value));
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    return truncated<To>(value);
  } else {
    return static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse): int8 is a number.
  }
}

template <class From, class To>
void convert_array(const void* from, void* to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    static_cast<To*>(to)[i] = converted<To>(static_cast<const From*>(from)[i]);
  }
}

using Converter = void (*)(const void*, void*, int64_t);

// Only conversions to or from these dtypes are compiled. Any other takes two steps, through the hub
// that holds the source's values exactly.
constexpr DTypeSet kHubs = {DType::kInt64, DType::kFloat32, DType::kFloat64, DType::kComplex128};

template <class From, class To>
constexpr Converter converter() {
  constexpr bool kDirect = kHubs.contains(kDTypeOf<From>) || kHubs.contains(kDTypeOf<To>);
  if constexpr (kDirect && !std::is_same_v<From, To>) return convert_array<From, To>;
  return nullptr;
}

template <class From>
constexpr std::array kConvertersFrom = {
#define TENSAN_X(enumerator, type, name, kind) converter<From, type>(),
    TENSAN_DTYPES(TENSAN_X)
#undef TENSAN_X
};

constexpr std::array kConverters = {
#define TENSAN_X(enumerator, type, name, kind) kConvertersFrom<type>,
    TENSAN_DTYPES(TENSAN_X)
#undef TENSAN_X
};

void convert_through_hub(DType from_dtype, const std::byte* from, DType to_dtype, std::byte* to,
                         int64_t count) {
  constexpr int64_t kBlock = 256;
  alignas(16) std::array<std::byte, kBlock * sizeof(std::complex<double>)> block;
  DType hub = from_dtype == DType::kComplex64 ? DType::kComplex128 : DType::kInt64;
  if (from_dtype == DType::kFloat16) hub = DType::kFloat32;
  for (; count > 0; count -= kBlock) {
    const int64_t length = std::min(count, kBlock);
    convert(from_dtype, from, hub, block.data(), length);
    convert(hub, block.data(), to_dtype, to, length);
    from += static_cast<size_t>(length) * element_bytes(from_dtype);
    to += static_cast<size_t>(length) * element_bytes(to_dtype);
  }
}

template <class T>
T wrapping_sum(T a, T b) {
  if constexpr (std::is_same_v<T, bool>) {
    return a || b;
  } else if constexpr (std::is_integral_v<T>) {
    __builtin_add_overflow(a, b, &a);
    return a;
  } else {
    return static_cast<T>(a + b);
  }
}

}  // namespace

void convert(DType from_dtype, const void* from, DType to_dtype, void* to, int64_t count) {
  if (count == 0) return;
  if (from_dtype == to_dtype) {
    std::memmove(to, from, static_cast<size_t>(count) * element_bytes(to_dtype));
  } else if (const Converter direct =
                 kConverters[static_cast<size_t>(from_dtype)][static_cast<size_t>(to_dtype)]) {
    direct(from, to, count);
  } else {
    convert_through_hub(from_dtype, static_cast<const std::byte*>(from), to_dtype,
                        static_cast<std::byte*>(to), count);
  }
}

void repeat(const void* element, size_t element_bytes, void* to, int64_t count) {
  if (count == 0) return;
  std::memcpy(to, element, element_bytes);
  const size_t size_bytes = static_cast<size_t>(count) * element_bytes;
  constexpr size_t kLongestCopy = 16384;  // Short enough that the source stays in the cache.
  for (size_t done = element_bytes; done < size_bytes;) {
    const size_t length = std::min({done, size_bytes - done, kLongestCopy});
    std::memcpy(static_cast<std::byte*>(to) + done, to, length);
    done += length;
  }
}

void fill(DType dtype, void* to, int64_t count, double value) {
  alignas(16) std::array<std::byte, sizeof(std::complex<double>)> element;
  convert(DType::kFloat64, &value, dtype, element.data(), 1);
  repeat(element.data(), element_bytes(dtype), to, count);
}

void fill(DType dtype, void* to, int64_t count, const Scalar& value) {
  const std::optional<int64_t> integer = value.integer();
  if (!integer || *integer == 0) return fill(dtype, to, count, value.real());  // Keeps -0.0.
  alignas(16) std::array<std::byte, sizeof(std::complex<double>)> element;
  convert(DType::kInt64, &*integer, dtype, element.data(), 1);
  repeat(element.data(), element_bytes(dtype), to, count);
}

void accumulate(DType dtype, const void* from, int64_t from_step, void* to, int64_t to_step,
                int64_t count) {
  visit(dtype, [&]<class T> {
    const T* terms = static_cast<const T*>(from);
    T* sums = static_cast<T*>(to);
    for (int64_t i = 0; i < count; ++i) {
      sums[i * to_step] = wrapping_sum(sums[i * to_step], terms[i * from_step]);
    }
  });
}

}  // namespace tensan::internal
