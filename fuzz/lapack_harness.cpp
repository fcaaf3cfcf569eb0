#include "fuzz/lapack_harness.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>
#include <vector>

#include "tensan/base/random.h"
#include "tensan/diag/fuzzing.h"
#include "tensan/diag/report.h"
#include "tensan/lapack/call.h"
#include "tensan/ops/linalg/svd_reference.h"
#include "tensan/ops/sampler.h"
#include "tensan/tensor/workspace.h"

namespace tensan::fuzz {
namespace {

using contracts::Precision;
using internal::Matrix;
using internal::Random;
using lapack::Job;
using lapack::Real;
using lapack::detail::Sizes;

// The shorter side is near a size at which LAPACK changes its algorithm: 25 for divide and
// conquer, 32 and 128 for blocking. The longer side is near one of its aspect ratios, or anywhere.
void choose_shape(Sampler& sampler, Sizes& call) {
  int64_t shorter = sampler.between(0, 12);
  if (sampler.coin() && sampler.rarely(4)) shorter = sampler.between(23, 35);
  if (sampler.coin() && sampler.rarely(256)) shorter = sampler.between(126, 132);
  const std::array near = {shorter, shorter * 5 / 3, shorter * 11 / 6, shorter * 17 / 9,
                           shorter + sampler.between(0, 40)};
  const int64_t longer = near[static_cast<size_t>(sampler.between(0, std::ssize(near) - 1))];
  call["m"] = shorter;
  call["n"] = std::max(shorter, longer + sampler.between(-1, 1));
  if (sampler.coin()) std::swap(call["m"], call["n"]);
}

// Descending. Distinct, or with clusters and zeros, which divide and conquer treats specially.
std::vector<double> choose_spectrum(Sampler& sampler, size_t count) {
  const bool clustered = sampler.coin();
  Random random(sampler.seed());
  std::vector<double> values(count);
  for (double& value : values) {
    value = clustered ? static_cast<double>(random.below(3)) : 1 + random.signed_unit();
  }
  std::ranges::sort(values, std::greater<>());
  return values;
}

std::vector<std::complex<double>> unit_vector(Random& random, size_t size, bool complex) {
  std::vector<std::complex<double>> vector(size);
  double squares = 0;
  for (auto& element : vector) {
    element = {random.signed_unit(), complex ? random.signed_unit() : 0};
    squares += std::norm(element);
  }
  for (auto& element : vector) element /= std::sqrt(squares);
  return vector;
}

// Fills `a` with (I - 2xx')S(I - 2yy'), which is dense and has the singular values S.
template <class T>
void fill_matrix(const GesddProblem<T>& p, std::span<const double> s, Random random) {
  const auto x = unit_vector(random, static_cast<size_t>(p.m), lapack::kIsComplex<T>);
  const auto y = unit_vector(random, static_cast<size_t>(p.n), lapack::kIsComplex<T>);
  const auto scaled = [&](const auto& v, size_t i) { return i < s.size() ? s[i] * v[i] : 0; };
  std::complex<double> xsy = 0;
  for (size_t i = 0; i < s.size(); ++i) xsy += std::conj(x[i]) * scaled(y, i);

  for (size_t j = 0; j < y.size(); ++j) {
    const auto along_x = 4.0 * xsy * std::conj(y[j]) - 2.0 * std::conj(scaled(x, j));
    const auto along_sy = -2.0 * std::conj(y[j]);
    for (size_t i = 0; i < x.size(); ++i) {
      const auto value = x[i] * along_x + scaled(y, i) * along_sy + (i == j ? s[i] : 0);
      T& element = p.a[i + (j * static_cast<size_t>(p.lda))];
      if constexpr (lapack::kIsComplex<T>) {
        element = static_cast<T>(value);
      } else {
        element = static_cast<T>(value.real());
      }
    }
  }
}

template <class T>
void typed_gesdd(const GesddProblem<T>& p) {
  WorkspaceLayout layout;
  const auto work = layout.add<T>("work", p.scratch.work);
  const auto rwork = layout.add<Real<T>>("rwork", p.scratch.rwork);
  const auto iwork = layout.add<lapack::Int>("iwork", p.scratch.iwork);
  layout.allow_read_ahead<T>(std::max(p.m, p.n));
  const Workspace workspace(layout);
  const auto call = [&](auto... scratch) {
    lapack::gesdd(p.job, p.m, p.n, p.a, p.lda, p.s, p.u, p.ldu, p.vt, p.ldvt,
                  workspace[scratch]...);
  };
  if constexpr (lapack::kIsComplex<T>) {
    call(work, rwork, iwork);
  } else {
    call(work, iwork);
  }
}

template <class T>
std::optional<std::string> check_result(const GesddProblem<T>& p, const Matrix& a,
                                        std::span<const double> spectrum) {
  constexpr double kEpsilon = std::numeric_limits<Real<T>>::epsilon();
  const std::vector<double> s(p.s.begin(), p.s.end());
  if (auto problem = check_singular_values(a, s, spectrum, kEpsilon)) return problem;
  if (p.job == Job::kNone || s.empty()) return std::nullopt;

  const int64_t k = std::min(p.m, p.n);
  const int64_t u_columns = p.job == Job::kAll ? p.m : k;
  const int64_t vt_rows = p.job == Job::kAll ? p.n : k;
  const bool u_in_a = p.job == Job::kOverwrite && p.m >= p.n;
  const bool vt_in_a = p.job == Job::kOverwrite && p.m < p.n;
  return check_svd(
      a, Matrix::copy_of(u_in_a ? p.a : p.u, p.m, u_columns, 1, u_in_a ? p.lda : p.ldu), s,
      Matrix::copy_of(vt_in_a ? p.a : p.vt, vt_rows, p.n, 1, vt_in_a ? p.lda : p.ldvt), kEpsilon);
}

template <class T>
void fuzz_gesdd(Sampler& sampler, Precision precision, void (*driver)(const GesddProblem<T>&)) {
  Sizes call(contracts::family("gesdd"), precision);
  const auto value = [&](std::string_view name) { return call[name]; };
  const auto least = [&](std::string_view name) { return call.least(name); };
  const auto job =
      static_cast<Job>(std::string_view("NSAO")[static_cast<size_t>(sampler.between(0, 3))]);
  call["jobz"] = static_cast<unsigned char>(job);
  choose_shape(sampler, call);
  for (const char* name : {"lda", "ldu", "ldvt"}) call[name] = least(name) + sampler.between(0, 3);

  // The routine also picks its algorithm by how much workspace it has.
  lapack::GesddScratch scratch = lapack::gesdd_scratch<T>(job, value("m"), value("n"));
  scratch.work -= (scratch.work - least("lwork")) * sampler.between(0, 4) / 4;
  call["lwork"] = scratch.work;
  if (internal::is_replaying()) internal::show_input(call.describe());

  WorkspaceLayout layout;
  const auto a = layout.add<T>("a", least("a"));
  const auto s = layout.add<Real<T>>("s", least("s"));
  const auto u = layout.add<T>("u", least("u"));
  const auto vt = layout.add<T>("vt", least("vt"));
  layout.allow_read_ahead<T>(std::max({value("lda"), value("ldu"), value("ldvt")}));
  const Workspace arrays(layout);
  const GesddProblem<T> problem = {job,          value("m"),    value("n"), arrays[a],
                                   value("lda"), arrays[s],     arrays[u],  value("ldu"),
                                   arrays[vt],   value("ldvt"), scratch};

  const std::vector<double> spectrum = choose_spectrum(sampler, problem.s.size());
  fill_matrix(problem, spectrum, Random(sampler.seed()));
  const Matrix original = Matrix::copy_of(problem.a, problem.m, problem.n, 1, problem.lda);
  driver(problem);
  if (const auto wrong = check_result(problem, original, spectrum)) {
    internal::report({.kind = internal::kWrongResult,
                      .message = fmt::format("{}\n  in {}", *wrong, call.describe())});
  }
}

}  // namespace

void fuzz_lapack(std::span<const uint8_t> input, ZgesddDriver zgesdd) {
  Sampler sampler(input);
  switch (sampler.between(0, 3)) {
    case 0: return fuzz_gesdd(sampler, Precision::kFloat, typed_gesdd<float>);
    case 1: return fuzz_gesdd(sampler, Precision::kDouble, typed_gesdd<double>);
    case 2: return fuzz_gesdd(sampler, Precision::kComplexFloat, typed_gesdd<std::complex<float>>);
    default:
      return fuzz_gesdd(sampler, Precision::kComplexDouble,
                        zgesdd != nullptr ? zgesdd : typed_gesdd<std::complex<double>>);
  }
}

}  // namespace tensan::fuzz
