// Elementwise operators. Operands broadcast as in NumPy, and share one dtype.
#pragma once

#include <optional>

#include "tensan/tensor/tensor.h"

namespace tensan {

Tensor negative(const Tensor& x);
Tensor abs(const Tensor& x);
Tensor sign(const Tensor& x);
Tensor square(const Tensor& x);
Tensor sqrt(const Tensor& x);
Tensor reciprocal(const Tensor& x);
Tensor exp(const Tensor& x);
Tensor log(const Tensor& x);
Tensor sin(const Tensor& x);
Tensor cos(const Tensor& x);
Tensor tanh(const Tensor& x);
Tensor erf(const Tensor& x);
Tensor floor(const Tensor& x);
Tensor ceil(const Tensor& x);
Tensor sigmoid(const Tensor& x);
Tensor relu(const Tensor& x);
Tensor conj(const Tensor& x);

enum class GeluApproximation : uint8_t { kNone, kTanh };
Tensor gelu(const Tensor& x, GeluApproximation approximate = GeluApproximation::kNone);

// As NumPy's astype.
Tensor cast(const Tensor& x, DType dtype);

// A tensor, or a number that takes the dtype of the other operand. It is an Error if an integer
// dtype cannot hold the number or, in arithmetic, if a float dtype would round it to infinity.
class Operand {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Operand(Tensor tensor) : tensor_(std::move(tensor)) {}
  Operand(const Scalar& number) : number_(number) {}
  template <std::convertible_to<double> T>
  Operand(const T& number) : number_(Scalar(number)) {}
  // NOLINTEND(google-explicit-constructor)

  // What becomes of a finite number beyond the range of a float dtype.
  enum class Overflow : uint8_t {
    kRefuse,
    kInfinity,
    kRoundDown,  // To the largest finite value, or to minus infinity.
    kRoundUp,
  };

  // This operand as a tensor that can be combined with `other`.
  Tensor beside(const Operand& other, Overflow overflow = Overflow::kInfinity) const;

 private:
  Tensor tensor_;
  std::optional<Scalar> number_;
};

Tensor add(const Operand& x1, const Operand& x2);
Tensor subtract(const Operand& x1, const Operand& x2);
Tensor multiply(const Operand& x1, const Operand& x2);
Tensor divide(const Operand& x1, const Operand& x2);
Tensor power(const Operand& x1, const Operand& x2);
Tensor maximum(const Operand& x1, const Operand& x2);
Tensor minimum(const Operand& x1, const Operand& x2);
Tensor equal(const Operand& x1, const Operand& x2);
Tensor less(const Operand& x1, const Operand& x2);
Tensor greater(const Operand& x1, const Operand& x2);
Tensor where(const Tensor& condition, const Operand& x, const Operand& y);

// An undefined tensor, as in Tensor(), stands for no bound.
Tensor clip(const Tensor& a, const Operand& a_min, const Operand& a_max);

inline Tensor operator-(const Tensor& x) { return negative(x); }
inline Tensor operator+(const Operand& a, const Operand& b) { return add(a, b); }
inline Tensor operator-(const Operand& a, const Operand& b) { return subtract(a, b); }
inline Tensor operator*(const Operand& a, const Operand& b) { return multiply(a, b); }
inline Tensor operator/(const Operand& a, const Operand& b) { return divide(a, b); }

// These overwrite the elements of `a`, as in NumPy, and so cannot be used between a Tape's
// construction and its first backward pass.
Tensor operator+=(const Tensor& a, const Operand& b);
Tensor operator-=(const Tensor& a, const Operand& b);
Tensor operator*=(const Tensor& a, const Operand& b);
Tensor operator/=(const Tensor& a, const Operand& b);

}  // namespace tensan
