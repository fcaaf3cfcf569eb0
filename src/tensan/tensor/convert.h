// Dense arrays whose dtype is known only at run time.
#pragma once

#include <cstdint>

#include "tensan/tensor/dtype.h"
#include "tensan/tensor/scalar.h"

namespace tensan::internal {

// Converts as NumPy's astype does on x86-64. Integers wrap. A real number is truncated to an
// integer first; NaN or too large a value becomes INT32_MIN, or INT64_MIN for int64. A complex
// number loses its imaginary part. The arrays may be the same, but must not otherwise overlap.
void convert(DType from_dtype, const void* from, DType to_dtype, void* to, int64_t count);

// Both convert `value` as above.
void fill(DType dtype, void* to, int64_t count, double value);
void fill(DType dtype, void* to, int64_t count, const Scalar& value);

// Fills with copies of one element.
void repeat(const void* element, size_t element_bytes, void* to, int64_t count);

// to[i * to_step] += from[i * from_step]. Integers wrap.
void accumulate(DType dtype, const void* from, int64_t from_step, void* to, int64_t to_step,
                int64_t count);

}  // namespace tensan::internal
