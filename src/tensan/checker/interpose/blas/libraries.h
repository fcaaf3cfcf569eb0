// Recognises BLAS and LAPACK libraries, and finds out how they were built.
#pragma once

#include "tensan/checker/core/elf.h"
#include "tensan/checker/interpose/stubs/stubs.h"

namespace tensan::checker {

// A program that has BLAS linked into it is not one.
bool is_blas_library(const Module& module);

// Whether the module's function is the routine. Any Fortran subroutine can be called `zrot`.
bool may_be_blas(const Module& module, const BlasStub& stub);

// These call the library, so they must wait for the program's own first call.
size_t find_integer_bytes(const Module& library, const Decoration& decoration);
bool returns_complex_through_argument(const Module& library, const Decoration& decoration);

// Gives the size of OpenBLAS's pool of POSIX threads. Null for a library that has no such pool.
using ThreadCount = int (*)();
ThreadCount find_pool_size(const Module& library, const Decoration& decoration);

// Whether it is OpenBLAS itself. It asks nothing of the loader or the library, which may be
// starting.
bool has_blas_pool(const Module& module);

bool is_openblas(const Module& library, const Decoration& decoration);

}  // namespace tensan::checker
