#include <tensan/ops/linalg/linalg.h>

int main() {
  const tensan::Tensor a = tensan::Tensor::from<double>({2, 2}, {0, 2, 3, 0});
  return tensan::svd(a).s.to_vector<double>() == std::vector<double>{3, 2} ? 0 : 1;
}
