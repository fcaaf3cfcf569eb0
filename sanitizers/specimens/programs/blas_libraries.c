// plugin narrow: gcc -O2 -DINTEGER=int -llapack -lblas
// plugin wide: gcc -O2 -DINTEGER=long -llapack64 -lblas64
// plugin wheel: gcc -DWHEEL -lblas64
// plugin namesake: gcc -DNAMESAKE
// expect looked_up: blas-short-array routine=dscal argument=x
// expect narrow_pivots: blas-short-array routine=dgetrf argument=ipiv | integers have 64 bits
// expect both_widths: blas-short-array routine=ddot argument=x
// expect wheel: blas-short-array routine=dgemm argument=c
// expect reloaded: blas-short-array routine=dgetrf argument=ipiv
// expect absent namesake unseen_free: nothing
// Libraries that are loaded late, with either width of integer, or under a wheel's names.
#if defined(WHEEL)
void dgemm_();
void scipy_dgemm_64_(void* ta, void* tb, void* m, void* n, void* k, void* alpha, void* a, void* lda,
                     void* b, void* ldb, void* beta, void* c, void* ldc) {
  dgemm_(ta, tb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}
#elif defined(NAMESAKE)
#include <stdlib.h>

int zrot_(long angle) { return angle != 90; }
void discard(void* block) { free(block); }
#elif defined(INTEGER)
void dgetrf_();
double cblas_ddot(INTEGER n, const double* x, INTEGER incx, const double* y, INTEGER incy);

int factor(void* pivots) {
  double a[16] = {[0] = 1, [5] = 1, [10] = 1, [15] = 1};
  INTEGER n = 4, info;
  dgetrf_(&n, &n, a, &n, pivots, &info);
  return info;
}

// A tail call, whose negative increment the other library would misread.
double reversed_dot(int n, const double* x) { return cblas_ddot(n, x, -1, x, 1); }
#else
#include <dlfcn.h>

#include "cases.h"

static void* find(const char* library, const char* name) {
  return dlsym(dlopen(library, RTLD_LAZY), name);
}

int main(int argc, char** argv) {
  begin(argc, argv);
  double* x = calloc(4, sizeof *x);
  x[0] = x[3] = 1;
  CASE(looked_up)((void (*)(int, double, double*, int))find("libblas.so.3", "cblas_dscal"))(
      5 - fixed, 2, x, 1);
  CASE(narrow_pivots) return ((int (*)(void*))find("./wide.so", "factor"))(malloc(fixed ? 32 : 16));
  CASE(both_widths) {
    double (*wide)(int, double*) = find("./wide.so", "reversed_dot");
    double (*narrow)(int, double*) = find("./narrow.so", "reversed_dot");
    int (*factor)(void*) = find("./narrow.so", "factor");
    return narrow(4, x) != 2 || wide(5 - fixed, x) != 2 || factor(malloc(16));
  }
  CASE(wheel) {
    long n = 2;
    double one = 1;
    ((void (*)())find("./wheel.so", "scipy_dgemm_64_"))("N", "N", &n, &n, &n, &one, x, &n, x, &n,
                                                        &one, calloc(3 + fixed, 8), &n);
  }
  CASE(reloaded) {
    void* first = dlopen("./narrow.so", RTLD_NOW);
    ((int (*)(void*))dlsym(first, "factor"))(malloc(16));
    dlclose(first);
    return ((int (*)(void*))find("./wide.so", "factor"))(malloc(fixed ? 32 : 16));
  }
  CASE(namesake) return ((int (*)(long))find("./namesake.so", "zrot_"))(90);
  CASE(unseen_free) {
    // The checker misses these frees. The blocks merge into a new one that has stale records.
    void (*discard)(void*) = dlsym(dlopen("./namesake.so", RTLD_NOW | RTLD_DEEPBIND), "discard");
    void (*scale)(int, double, double*, int) = find("libblas.so.3", "cblas_dscal");
    void* blocks[50];
    for (int i = 0; i < 50; i++) blocks[i] = malloc(2000);
    keep(malloc(2000));
    for (int i = 0; i < 50; i++) discard(blocks[i]);
    x = malloc(80000);
    for (int i = 0; i < 10000; i += 100) scale(10000 - i, 0, x + i, 1);
  }
  CASE(absent) {
    return dlsym(RTLD_DEFAULT, "dgemm_") != NULL || dlerror() == NULL ||
           dlsym(RTLD_DEFAULT, "GOMP_parallel") != NULL || find(NULL, "cblas_ddot") != NULL ||
           dlsym(RTLD_NEXT, "ddot_") != NULL || dlsym(RTLD_NEXT, "puts") == NULL;
  }
  return 0;
}
#endif
