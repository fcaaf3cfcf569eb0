#include <vector>

#include "tensan/lapack/gesdd.h"

int main() {
  namespace lapack = tensan::lapack;
  std::vector<std::complex<double>> a = {{3, 4}};
  std::vector<std::complex<double>> work(10);
  std::vector<double> s(1);
  std::vector<RWORK_ELEMENT> rwork(10);
  std::vector<lapack::Int> iwork(10);
  lapack::gesdd(lapack::Job::kNone, 1, 1, a, 1, s, {}, 1, {}, 1, work, rwork, iwork);
  return s[0] == 5 ? 0 : 1;
}
