#pragma once

#include <complex>
#include <concepts>
#include <cstdint>

namespace tensan::lapack {

// LAPACK's integer. Sizes are passed as int64_t and narrowed with a check.
using Int = int32_t;

template <class T>
concept Scalar = std::same_as<T, float> || std::same_as<T, double> ||
                 std::same_as<T, std::complex<float>> || std::same_as<T, std::complex<double>>;

// The type of a scalar's real part.
template <Scalar T>
using Real = decltype(std::real(T{}));

template <Scalar T>
inline constexpr bool kIsComplex = !std::same_as<T, Real<T>>;

// Which vectors to compute.
enum class Job : char {
  kAll = 'A',
  kSome = 'S',       // The first min(m, n).
  kOverwrite = 'O',  // As kSome, with one factor returned in the input matrix.
  kNone = 'N',
};

// Turns the answer to a workspace query into a length. LAPACK returns it as a floating-point
// number, which may have been rounded down. Throws Error if it does not fit in Int.
int64_t length_from_query(float answer);
int64_t length_from_query(double answer);

}  // namespace tensan::lapack
