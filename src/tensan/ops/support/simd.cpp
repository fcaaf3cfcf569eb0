#include "tensan/ops/support/simd.h"

#include <algorithm>
#include <array>
#include <limits>

#include "tensan/diag/tsan.h"

// Each target is compiled in every preset, so only those that pay are kept: scalar, AVX2 and
// AVX-512.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL)
#define HWY_BROKEN_EMU128 1
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensan/ops/support/simd.cpp"
#include <hwy/foreach_target.h>  // Includes this file again for each target.
// These must follow it.
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tensan::internal::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

template <class T>
struct Loops {
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;
  using Buffer = std::array<T, hn::MaxLanes(D())>;
  static constexpr T kInfinity = std::numeric_limits<T>::infinity();
  static constexpr T kNan = std::numeric_limits<T>::quiet_NaN();

  static int64_t lanes() { return static_cast<int64_t>(hn::Lanes(D())); }
  static V all(T value) { return hn::Set(D(), value); }

  // A last, partial vector goes through a buffer, so that nothing outside an array is touched.
  static V load(const T* from, int64_t available, T padding = 1) {
    if (HWY_LIKELY(available >= lanes())) return hn::LoadU(D(), from);
    Buffer buffer;
    buffer.fill(padding);
    std::copy_n(from, available, buffer.data());
    return hn::LoadU(D(), buffer.data());
  }

  static void store(V value, T* to, int64_t available) {
    if (HWY_LIKELY(available >= lanes())) return hn::StoreU(value, D(), to);
    Buffer buffer;
    hn::StoreU(value, D(), buffer.data());
    std::copy_n(buffer.data(), available, to);
  }

  // Highway's functions are defined for ordinary arguments only.
  static V exp(V x) {
    constexpr T kBeyondRange = sizeof(T) == 4 ? 104 : 750;
    const auto is_nan = hn::IsNaN(x);
    const V tame =
        hn::Min(hn::Max(hn::IfThenZeroElse(is_nan, x), all(-kBeyondRange)), all(kBeyondRange));
    return hn::IfThenElse(is_nan, x, hn::Exp(D(), tame));
  }

  static V log(V x) {
    const auto ordinary = hn::And(hn::Gt(x, all(0)), hn::Lt(x, all(kInfinity)));
    const V special = hn::IfThenElse(hn::Eq(x, all(0)), all(-kInfinity),
                                     hn::IfThenElse(hn::Lt(x, all(0)), all(kNan), x));
    return hn::IfThenElse(ordinary, hn::Log(D(), hn::IfThenElse(ordinary, x, all(1))), special);
  }

  static V tanh(V x) {
    const auto is_nan = hn::IsNaN(x);
    const V tame = hn::Min(hn::Max(hn::IfThenZeroElse(is_nan, x), all(-20)), all(20));
    return hn::IfThenElse(is_nan, x, hn::Tanh(D(), tame));
  }

  static V sigmoid(V x) {
    const V small = exp(hn::Neg(hn::Abs(x)));
    return hn::Div(hn::IfThenElse(hn::Ge(x, all(0)), all(1), small), hn::Add(all(1), small));
  }

  static V sqrt(V x) { return hn::Sqrt(x); }
  static V add(V a, V b) { return hn::Add(a, b); }
  static V subtract(V a, V b) { return hn::Sub(a, b); }
  static V multiply(V a, V b) { return hn::Mul(a, b); }
  static V divide(V a, V b) { return hn::Div(a, b); }

  template <V (*kFunction)(V)>
  static void unary(const void* const* in, void* out, int64_t count) {
    const T* x = static_cast<const T*>(in[0]);
    for (int64_t i = 0; i < count; i += lanes()) {
      store(kFunction(load(x + i, count - i)), static_cast<T*>(out) + i, count - i);
    }
  }

  template <V (*kFunction)(V, V)>
  static void binary(const void* const* in, void* out, int64_t count) {
    const T* a = static_cast<const T*>(in[0]);
    const T* b = static_cast<const T*>(in[1]);
    for (int64_t i = 0; i < count; i += lanes()) {
      store(kFunction(load(a + i, count - i), load(b + i, count - i)), static_cast<T*>(out) + i,
            count - i);
    }
  }

  // No lane adds more than about 32 terms before its sum moves on into a double.
  static double sum(const T* x, int64_t count) {
    const int64_t step = lanes();
    double total = 0;
    for (int64_t i = 0; i < count;) {
      const int64_t end = std::min(count, i + (128 * step));
      V a = all(0), b = a, c = a, d = a;
      for (; i + (4 * step) <= end; i += 4 * step) {
        a = hn::Add(a, hn::LoadU(D(), x + i));
        b = hn::Add(b, hn::LoadU(D(), x + i + step));
        c = hn::Add(c, hn::LoadU(D(), x + i + (2 * step)));
        d = hn::Add(d, hn::LoadU(D(), x + i + (3 * step)));
      }
      for (; i < end; i += step) a = hn::Add(a, load(x + i, end - i, 0));
      total += hn::GetLane(hn::SumOfLanes(D(), hn::Add(hn::Add(a, b), hn::Add(c, d))));
    }
    return total;
  }

  template <int kSign>
  static T extreme(const T* x, int64_t count) {
    V best = all(-kInfinity);
    auto any_nan = hn::IsNaN(best);
    for (int64_t i = 0; i < count; i += lanes()) {
      const V value = load(x + i, count - i, -kSign * kInfinity);
      any_nan = hn::Or(any_nan, hn::IsNaN(value));
      best = hn::Max(best, kSign > 0 ? value : hn::Neg(value));
    }
    return hn::AllFalse(D(), any_nan) ? kSign * hn::GetLane(hn::MaxOfLanes(D(), best)) : kNan;
  }

  static void shifted_exp(const T* x, T shift, T* out, int64_t count) {
    for (int64_t i = 0; i < count; i += lanes()) {
      store(exp(hn::Sub(load(x + i, count - i, shift), all(shift))), out + i, count - i);
    }
  }

  static void rescale(const T* x, T shift, T factor, T offset, T* out, int64_t count) {
    for (int64_t i = 0; i < count; i += lanes()) {
      const V centred = hn::Sub(load(x + i, count - i), all(shift));
      store(hn::MulAdd(centred, all(factor), all(offset)), out + i, count - i);
    }
  }

  static constexpr VectorKernels<T> kTable = {
      binary<add>, binary<subtract>, binary<multiply>, binary<divide>, unary<sqrt>,
      unary<exp>,  unary<log>,       unary<tanh>,      unary<sigmoid>, sum,
      extreme<1>,  extreme<-1>,      shifted_exp,      rescale};
};

const void* kernel_table(bool of_double) {
  return of_double ? static_cast<const void*>(&Loops<double>::kTable) : &Loops<float>::kTable;
}

}  // namespace tensan::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensan::internal {

HWY_EXPORT(kernel_table);

template <class T>
const VectorKernels<T>& vector_kernels() {
  const HiddenFromTsan hidden(TsanAudit::active());  // The first call stores Highway's choice.
  return *static_cast<const VectorKernels<T>*>(HWY_DYNAMIC_DISPATCH(kernel_table)(sizeof(T) == 8));
}

template const VectorKernels<float>& vector_kernels();
template const VectorKernels<double>& vector_kernels();

}  // namespace tensan::internal
#endif
