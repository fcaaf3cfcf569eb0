#pragma once

#include <array>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>

#include "tensan/tensor/float16.h"

// X(enumerator, C++ type, name, NumPy's kind letter)
#define TENSAN_DTYPES(X)                               \
  X(kBool, bool, "bool", 'b')                          \
  X(kUint8, uint8_t, "uint8", 'u')                     \
  X(kInt8, int8_t, "int8", 'i')                        \
  X(kInt32, int32_t, "int32", 'i')                     \
  X(kInt64, int64_t, "int64", 'i')                     \
  X(kFloat16, Float16, "float16", 'f')                 \
  X(kFloat32, float, "float32", 'f')                   \
  X(kFloat64, double, "float64", 'f')                  \
  X(kComplex64, std::complex<float>, "complex64", 'c') \
  X(kComplex128, std::complex<double>, "complex128", 'c')

namespace tensan {

enum class DType : uint8_t {
#define TENSAN_X(enumerator, type, name, kind) enumerator,
  TENSAN_DTYPES(TENSAN_X)
#undef TENSAN_X
};

inline constexpr std::array kAllDTypes = {
#define TENSAN_X(enumerator, type, name, kind) DType::enumerator,
    TENSAN_DTYPES(TENSAN_X)
#undef TENSAN_X
};

std::string_view to_string(DType dtype);
size_t element_bytes(DType dtype);

// The dtype with this name. Throws Error if there is none.
DType parse_dtype(std::string_view name);

// For a complex dtype, the dtype of its parts. Any other dtype is returned unchanged.
DType real_dtype(DType dtype);

namespace internal {
#define TENSAN_X(enumerator, type, name, kind) \
  constexpr DType dtype_for(std::type_identity<type> /*tag*/) { return DType::enumerator; }
TENSAN_DTYPES(TENSAN_X)
#undef TENSAN_X

char numpy_kind(DType dtype);
[[noreturn]] void refuse_dtype(DType dtype);
}  // namespace internal

template <class T>
inline constexpr DType kDTypeOf = internal::dtype_for(std::type_identity<std::remove_cv_t<T>>{});

struct DTypeSet {
  constexpr DTypeSet() = default;
  constexpr DTypeSet(std::initializer_list<DType> dtypes) {
    for (const DType dtype : dtypes) bits |= 1U << static_cast<unsigned>(dtype);
  }
  constexpr bool contains(DType dtype) const {
    return ((bits >> static_cast<unsigned>(dtype)) & 1U) != 0;
  }
  friend constexpr DTypeSet operator|(DTypeSet a, DTypeSet b) {
    a.bits |= b.bits;
    return a;
  }

  unsigned bits = 0;  // Public so that a set can be a template argument.
};

inline constexpr DTypeSet kIndexDTypes = {DType::kInt32, DType::kInt64};
inline constexpr DTypeSet kIntegerDTypes = DTypeSet{DType::kUint8, DType::kInt8} | kIndexDTypes;
inline constexpr DTypeSet kFloatDTypes = {DType::kFloat16, DType::kFloat32, DType::kFloat64};
inline constexpr DTypeSet kComplexDTypes = {DType::kComplex64, DType::kComplex128};
inline constexpr DTypeSet kAnyDType =
    DTypeSet{DType::kBool} | kIntegerDTypes | kFloatDTypes | kComplexDTypes;

// "float32 or float64".
std::string to_string(DTypeSet dtypes);

// Calls `visitor.template operator()<T>()` for the C++ type of `dtype`, as in
//   visit<kFloatDTypes>(dtype, [&]<class T> { ... });
// Only the types in kSet are instantiated; any other dtype is an Error.
template <DTypeSet kSet = kAnyDType, class Visitor>
decltype(auto) visit(DType dtype, const Visitor& visitor) {
#define TENSAN_X(enumerator, type, name, kind)                                  \
  if constexpr (kSet.contains(DType::enumerator)) {                             \
    if (dtype == DType::enumerator) return visitor.template operator()<type>(); \
  }
  TENSAN_DTYPES(TENSAN_X)
#undef TENSAN_X
  internal::refuse_dtype(dtype);
}

}  // namespace tensan
