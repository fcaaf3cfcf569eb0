// build: gcc -fsanitize=address
// build: clang -fsanitize=address
// build: clang -fsanitize=address, linked with the checker
// libs: -lblas
// expect stack: blas-short-array routine=dscal argument=x | stack variable 'local'
// expect global: blas-short-array routine=dscal argument=x | global variable 'shared'
// expect scope: blas-freed-array routine=dscal argument=x
// With ASan, arrays outside the heap have exact bounds.
#include <cblas.h>

#include "cases.h"

double shared[6];

int main(int argc, char** argv) {
  begin(argc, argv);
  double local[6] = {0}, *x = local;
  CASE(stack) cblas_dscal(7 - fixed, 2, local, 1);
  CASE(global) cblas_dscal(7 - fixed, 2, shared, 1);
  CASE(scope) {
    {
      double inner[6] = {0};
      if (!fixed) x = inner;
    }
    cblas_dscal(6, 2, x, 1);
  }
  return 0;
}
