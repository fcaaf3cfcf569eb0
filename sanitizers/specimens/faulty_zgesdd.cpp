#include "sanitizers/specimens/faulty_zgesdd.h"

#include <cmath>

#include "tensan/tensor/workspace.h"

#define lapack_complex_float std::complex<float>    // NOLINT(readability-identifier-naming)
#define lapack_complex_double std::complex<double>  // NOLINT(readability-identifier-naming)
#include <lapacke.h>

namespace lapack = tensan::lapack;

template <class Element>
void untyped_zgesdd(const tensan::fuzz::GesddProblem<Complex>& p) {
  tensan::WorkspaceLayout layout;
  const auto work = layout.add<Complex>("work", p.scratch.work);
  const auto iwork = layout.add<lapack::Int>("iwork", p.scratch.iwork);
  const auto rwork = layout.add<Element>("rwork", p.scratch.rwork);
  layout.allow_read_ahead<double>(p.scratch.rwork);  // Keeps the overrun inside the block.
  const tensan::Workspace workspace(layout);

  const auto narrow = [](int64_t value) { return static_cast<lapack_int>(value); };
  LAPACKE_zgesdd_work(LAPACK_COL_MAJOR, static_cast<char>(p.job), narrow(p.m), narrow(p.n),
                      p.a.data(), narrow(p.lda), p.s.data(), p.u.data(), narrow(p.ldu), p.vt.data(),
                      narrow(p.ldvt), workspace[work].data(), narrow(p.scratch.work),
                      reinterpret_cast<double*>(workspace[rwork].data()), workspace[iwork].data());
}

template void untyped_zgesdd<float>(const tensan::fuzz::GesddProblem<Complex>&);
template void untyped_zgesdd<double>(const tensan::fuzz::GesddProblem<Complex>&);

// Each matrix has a spare column, for OpenBLAS to read ahead into.
ThirtyByThirty::ThirtyByThirty() : a_(kOrder * (kOrder + 1)), s_(kOrder), u_(a_), vt_(a_) {
  for (size_t i = 0; i < a_.size(); ++i) a_[i] = {std::sin(i * i), std::cos(i * i * i)};
}

tensan::fuzz::GesddProblem<Complex> ThirtyByThirty::problem() {
  constexpr auto kJob = lapack::Job::kSome;
  return {kJob,
          kOrder,
          kOrder,
          a_,
          kOrder,
          s_,
          u_,
          kOrder,
          vt_,
          kOrder,
          lapack::gesdd_scratch<Complex>(kJob, kOrder, kOrder)};
}

void ThirtyByThirty::decompose(std::span<double> rwork) {
  const auto p = problem();
  std::vector<Complex> work(static_cast<size_t>(p.scratch.work));
  std::vector<lapack::Int> iwork(static_cast<size_t>(p.scratch.iwork));
  lapack::gesdd(p.job, p.m, p.n, p.a, p.lda, p.s, p.u, p.ldu, p.vt, p.ldvt, work, rwork, iwork);
}
