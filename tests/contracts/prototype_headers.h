// The system's declarations of BLAS and LAPACK.
#pragma once

#include <complex>

// LAPACKE's way of being told which complex types to use.
#define lapack_complex_float std::complex<float>    // NOLINT(readability-identifier-naming)
#define lapack_complex_double std::complex<double>  // NOLINT(readability-identifier-naming)
#include <cblas.h>
#include <lapacke.h>

// OpenBLAS's header declares some of LAPACK too, and differently, so its names get a prefix.
#undef BLASFUNC
#define BLASFUNC(name) openblas_##name##_
#include <f77blas.h>
