// Recognises BLAS and LAPACK libraries, and finds out how they were built.
#pragma once

#include "tensan/checker/core/elf.h"
#include "tensan/checker/interpose/stubs/stubs.h"

namespace tensan::checker {

// False for the main program, even if BLAS is linked into it.
bool is_blas_library(const Module& module);

// Whether the module's function of that name may really be the BLAS routine. Any Fortran subroutine
// can be called `zrot`.
bool may_be_blas(const Module& module, const BlasStub& stub);

// These call into the library, so use them only once the program itself has called it.
size_t find_integer_bytes(const Module& library, const Decoration& decoration);
bool returns_complex_through_argument(const Module& library, const Decoration& decoration);

// Finds the function that gives the size of OpenBLAS's pool of POSIX threads. Null for a library
// that has no such pool.
using ThreadCount = int (*)();
ThreadCount find_pool_size(const Module& library, const Decoration& decoration);

// Whether the module is OpenBLAS itself. It calls neither the loader nor the library, which may
// still be initialising.
bool is_openblas_module(const Module& module);

bool is_openblas(const Module& library, const Decoration& decoration);

}  // namespace tensan::checker
