// Fails if the linked BLAS has batched products that get a 1x1 product wrong, or crash on it.
// It uses no contract, so a failure is the library's own.

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
[[gnu::weak]] void cblas_dgemm_batch(int layout, const int* transa, const int* transb, const int* m,
                                     const int* n, const int* k, const double* alpha,
                                     const double* const* a, const int* lda, const double* const* b,
                                     const int* ldb, const double* beta, double* const* c,
                                     const int* ldc, int groups, const int* group_sizes);
[[gnu::weak]] void cblas_dgemm_batch_strided(int layout, int transa, int transb, int m, int n,
                                             int k, double alpha, const double* a, int lda,
                                             int stride_a, const double* b, int ldb, int stride_b,
                                             double beta, double* c, int ldc, int stride_c,
                                             int count);
}
// NOLINTEND(readability-identifier-naming)

int main() {
  constexpr int kColumnMajor = 102;
  constexpr int kPlain = 111;
  constexpr int kOne = 1;
  constexpr double kThree = 3;
  constexpr double kZero = 0;
  const double* const input = &kThree;
  double product = 0;
  double* const output = &product;
  if (cblas_dgemm_batch != nullptr) {
    cblas_dgemm_batch(kColumnMajor, &kPlain, &kPlain, &kOne, &kOne, &kOne, &kThree, &input, &kOne,
                      &input, &kOne, &kZero, &output, &kOne, 1, &kOne);
    if (product != 27) return 1;
  }
  if (cblas_dgemm_batch_strided != nullptr) {
    cblas_dgemm_batch_strided(kColumnMajor, kPlain, kPlain, 1, 1, 1, 1, input, 1, 1, input, 1, 1, 0,
                              output, 1, 1, 1);
    if (product != 9) return 1;
  }
  return 0;
}
