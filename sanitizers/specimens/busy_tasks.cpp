// Hundreds of tasks use OpenMP, BLAS, thread-locals and the pool; the last two share a counter.

#include <cblas.h>

#include <array>
#include <vector>

#include "sanitizers/specimens/specimen.h"
#include "tensan/engine/engine.h"
#include "tensan/tensor/workspace.h"

namespace {

constexpr int kOrder = 16;

double work(bool with_openmp) {
  thread_local std::vector<double> ones;
  ones.assign(size_t{kOrder} * kOrder, 1);
  tensan::WorkspaceLayout layout;
  const auto slice = layout.add<double>("product", std::ssize(ones));
  const tensan::Workspace workspace(layout);
  double* product = workspace[slice].data();
  cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, kOrder, kOrder, kOrder, 1, ones.data(),
              kOrder, ones.data(), kOrder, 0, product, kOrder);
  double sum = 0;
#pragma omp parallel for reduction(+ : sum) num_threads(2) if (with_openmp)
  for (int i = 0; i < kOrder * kOrder; ++i) sum += product[i];
  return sum;
}

}  // namespace

void run_specimen(bool faulty) {
  tensan::Engine& engine = tensan::default_engine();
  std::array<double, 300> results = {};
  for (size_t i = 0; i < results.size(); ++i) {
    engine.push({.name = "work"}, [&, i] { results[i] = work(i % 16 == 0); });
  }
  const tensan::Var var = engine.new_var();
  int counter = 0;
  for (const char* name : {"first", "second"}) {
    engine.push({.name = name, .writes = {faulty ? engine.new_var() : var}},
                [&] { opaque(++counter); });
  }
  engine.wait_all();
  for (const double result : results) opaque(result);
}
