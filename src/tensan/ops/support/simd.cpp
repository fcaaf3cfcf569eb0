#include "tensan/ops/support/simd.h"

#include <algorithm>
#include <array>
#include <limits>

#include "tensan/base/sanitizers/tsan.h"

// Every build compiles this file once for each Highway target, so only the targets that pay off are
// enabled: scalar, AVX2 and AVX-512.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL)
#define HWY_BROKEN_EMU128 1
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensan/ops/support/simd.cpp"
#include <hwy/foreach_target.h>  // Includes this file again for each target.
// These must come after foreach_target.h.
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

  // Copies a partial vector into a padded buffer, so that no load goes past the end of an array.
  static HWY_NOINLINE const T* padded(const T* from, int64_t count, T padding, Buffer& buffer) {
    buffer.fill(padding);
    std::copy_n(from, count, buffer.data());
    return buffer.data();
  }

  static V load(const T* from, int64_t available, T padding) {
    Buffer buffer;
    return hn::LoadU(
        D(), HWY_LIKELY(available >= lanes()) ? from : padded(from, available, padding, buffer));
  }

  // Highway's math functions are defined only for ordinary arguments, so NaN and values out of
  // range are handled here.
  static HWY_INLINE V exp(V x) {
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

  // out[i] = function(a[i], b[i]). A last, partial vector goes round the same loop through buffers,
  // which keeps that loop free of branches and compiles `function` once.
  template <class Function>
  static HWY_INLINE void transform(const T* a, const T* b, T* out, int64_t count,
                                   const Function& function) {
    const int64_t rest = count % lanes();
    Buffer a_rest;
    Buffer b_rest;
    T* const out_rest = out + (count - rest);
    count -= rest;
    for (bool is_rest = false;; is_rest = true) {
      for (int64_t i = 0; i < count; i += lanes()) {
        hn::StoreU(function(hn::LoadU(D(), a + i), hn::LoadU(D(), b + i)), D(), out + i);
      }
      if (is_rest || rest == 0) break;
      a = padded(a + count, rest, 1, a_rest);
      b = padded(b + count, rest, 1, b_rest);
      out = a_rest.data();
      count = lanes();
    }
    if (rest > 0) std::copy_n(a_rest.data(), rest, out_rest);
  }

  template <V (*kFunction)(V)>
  static void unary(const void* const* in, void* out, int64_t count) {
    const T* x = static_cast<const T*>(in[0]);
    transform(x, x, static_cast<T*>(out), count,
              [](V a, V /*b*/) HWY_ATTR { return kFunction(a); });
  }

  template <V (*kFunction)(V, V)>
  static void binary(const void* const* in, void* out, int64_t count) {
    transform(static_cast<const T*>(in[0]), static_cast<const T*>(in[1]), static_cast<T*>(out),
              count, [](V a, V b) HWY_ATTR { return kFunction(a, b); });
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
    const int64_t whole = count - (count % lanes());
    const auto signed_value = [](V value) HWY_ATTR { return kSign > 0 ? value : hn::Neg(value); };
    V best = signed_value(load(x + whole, count - whole, -kSign * kInfinity));
    auto any_nan = hn::IsNaN(best);
    for (int64_t i = 0; i < whole; i += lanes()) {
      const V value = hn::LoadU(D(), x + i);
      any_nan = hn::Or(any_nan, hn::IsNaN(value));
      best = hn::Max(best, signed_value(value));
    }
    return hn::AllFalse(D(), any_nan) ? kSign * hn::GetLane(hn::MaxOfLanes(D(), best)) : kNan;
  }

  static void shifted_exp(const T* x, T shift, T* out, int64_t count) {
    transform(x, x, out, count,
              [shift](V a, V /*b*/) HWY_ATTR { return exp(hn::Sub(a, all(shift))); });
  }

  static void rescale(const T* x, T shift, T factor, T offset, T* out, int64_t count) {
    transform(x, x, out, count, [=](V a, V /*b*/) HWY_ATTR {
      return hn::MulAdd(hn::Sub(a, all(shift)), all(factor), all(offset));
    });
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
  // Highway's first call writes its choice of instruction set to a global.
  const HiddenFromTsan hidden(TsanAudit::active());
  return *static_cast<const VectorKernels<T>*>(HWY_DYNAMIC_DISPATCH(kernel_table)(sizeof(T) == 8));
}

template const VectorKernels<float>& vector_kernels();
template const VectorKernels<double>& vector_kernels();

}  // namespace tensan::internal
#endif
