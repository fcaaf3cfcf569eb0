// expect: blas-short-array routine=dgemm argument=a | armadillo_view.cpp:15
// libs: -larmadillo
// A matrix is laid over a buffer that has one row too few.
#include <armadillo>
#include <cstdlib>
#include <vector>

int main() {  // NOLINT(bugprone-exception-escape)
  constexpr size_t kSize = 40;
  const size_t rows = std::getenv("FIXED") != nullptr ? kSize : kSize - 1;
  std::vector<double> buffer(rows * kSize, 1);
  const arma::mat view(buffer.data(), kSize, kSize, /*copy_aux_mem=*/false);
  const arma::mat other(kSize, kSize, arma::fill::ones);

  const arma::mat product = view * other;
  return product(0, 0) == kSize && arma::svd(product).is_finite() ? 0 : 1;
}
