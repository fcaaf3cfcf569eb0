// lapack_fuzzer, with an rwork of 4-byte elements for complex double.

#include "fuzz/lapack_harness.h"
#include "sanitizers/specimens/faulty_zgesdd.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tensan::fuzz::fuzz_lapack({data, size}, untyped_zgesdd<float>);
  return 0;
}
