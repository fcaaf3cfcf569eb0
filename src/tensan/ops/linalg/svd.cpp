#include <algorithm>
#include <cmath>
#include <limits>

#include "tensan/diag/fail.h"
#include "tensan/engine/parallel_for.h"
#include "tensan/lapack/gesdd.h"
#include "tensan/ops/builtin.h"
#include "tensan/ops/call.h"
#include "tensan/ops/kernel_support.h"
#include "tensan/ops/linalg/linalg.h"
#include "tensan/ops/linalg/svd_reference.h"
#include "tensan/ops/registry.h"
#include "tensan/ops/sampler.h"
#include "tensan/tensor/workspace.h"

namespace tensan {
namespace internal {
namespace {

using lapack::Job;
using lapack::Real;

constexpr DTypeSet kDTypes = DTypeSet{DType::kFloat32, DType::kFloat64} | kComplexDTypes;

// Each matrix is m x n. U is m x u_columns, and Vh is vh_rows x n.
struct Problem {
  Problem(const Shape& shape, const Params& params)
      : m(shape[-2]), n(shape[-1]), k(std::min(m, n)), batches(shape.drop_last(2).element_count()) {
    if (!params.flag("compute_uv")) return;
    const bool full = params.flag("full_matrices");
    job = full ? Job::kAll : Job::kSome;
    u_columns = full ? m : k;
    vh_rows = full ? n : k;
  }

  bool has_vectors() const { return job != Job::kNone; }
  size_t values_output() const { return has_vectors() ? 1 : 0; }

  int64_t m;
  int64_t n;
  int64_t k;
  int64_t batches;
  Job job = Job::kNone;
  int64_t u_columns = 0;
  int64_t vh_rows = 0;
};

std::vector<TensorSpec> infer(std::span<const TensorSpec> inputs, const Params& params) {
  const auto& [dtype, shape] = inputs[0];
  if (shape.rank() < 2) fail("expected a to have at least 2 axes, got shape {}", to_string(shape));
  const Problem p(shape, params);
  if (shape.element_count() > 0) {
    // Refuses a size beyond LAPACK's range before anything is allocated.
    visit<kDTypes>(dtype, [&]<class T> { lapack::gesdd_scratch<T>(p.job, p.m, p.n); });
  }
  const Shape batch = shape.drop_last(2);
  const TensorSpec s = {real_dtype(dtype), batch.append({p.k})};
  if (!p.has_vectors()) return {s};
  return {{dtype, batch.append({p.m, p.u_columns})}, s, {dtype, batch.append({p.vh_rows, p.n})}};
}

template <class T>
void check_finite(std::span<const T> elements) {
  constexpr Real<T> kSafe = std::numeric_limits<Real<T>>::max() / 2;
  const auto bad = std::ranges::find_if(elements, [](T value) {
    const bool small = std::abs(std::real(value)) < kSafe && std::abs(std::imag(value)) < kSafe;
    return !small && !std::isfinite(std::abs(value));  // Finite parts can have no finite modulus.
  });
  if (bad == elements.end()) return;
  fail("expected a to be finite, got NaN or infinity at flat index {}", bad - elements.begin());
}

// `from` is rows x columns in row-major order.
template <class T>
void transpose(std::span<const T> from, int64_t rows, int64_t columns, std::span<T> to) {
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) at(to, (j * rows) + i) = at(from, (i * columns) + j);
  }
}

// LAPACK does nothing for an empty matrix, but a full factor of one is an identity.
template <class T>
void fill_with_identities(const OutputView& output) {
  const std::span<T> elements = output.elements<T>();
  const int64_t order = output.shape[-1];
  for (int64_t i = 0; i < std::ssize(elements); ++i) {
    at(elements, i) = T(i / order % order == i % order ? 1 : 0);
  }
}

template <class T>
void decompose(const KernelArgs& args, const Problem& p, int64_t first, int64_t last) {
  const lapack::GesddScratch sizes = lapack::gesdd_scratch<T>(p.job, p.m, p.n);
  WorkspaceLayout layout;
  const auto a = layout.add<T>("a", p.m * p.n);
  const auto u = layout.add<T>("u", p.m * p.u_columns);
  const auto vt = layout.add<T>("vt", p.vh_rows * p.n);
  const auto work = layout.add<T>("work", sizes.work);
  const auto rwork = layout.add<Real<T>>("rwork", sizes.rwork);
  const auto iwork = layout.add<lapack::Int>("iwork", sizes.iwork);
  layout.allow_read_ahead<T>(std::max(p.m, p.n));
  const Workspace workspace(layout);

  for (int64_t batch = first; batch < last; ++batch) {
    transpose(block(args.inputs[0].elements<T>(), batch, p.m * p.n), p.m, p.n, workspace[a]);
    const auto s = block(args.outputs[p.values_output()].elements<Real<T>>(), batch, p.k);
    const auto call = [&](auto... scratch) {
      lapack::gesdd(p.job, p.m, p.n, workspace[a], p.m, s, workspace[u], p.m, workspace[vt],
                    std::max<int64_t>(1, p.vh_rows), workspace[work], workspace[scratch]...);
    };
    if constexpr (lapack::kIsComplex<T>) {
      call(rwork, iwork);
    } else {
      call(iwork);
    }
    if (!p.has_vectors()) continue;
    transpose<T>(workspace[u], p.u_columns, p.m,
                 block(args.outputs[0].elements<T>(), batch, p.m * p.u_columns));
    transpose<T>(workspace[vt], p.n, p.vh_rows,
                 block(args.outputs[2].elements<T>(), batch, p.vh_rows * p.n));
  }
}

void kernel(const KernelArgs& args) {
  const Problem p(args.inputs[0].shape, args.params);
  visit<kDTypes>(args.inputs[0].dtype, [&]<class T> {
    check_finite(args.inputs[0].elements<T>());
    if (p.k > 0) {
      constexpr int64_t kLeastCost = 4096;  // Of any call into LAPACK.
      tensan::parallel_for(
          0, p.batches, grain_for(kLeastCost + (p.m * p.n * 16)),
          [&](int64_t first, int64_t last) { decompose<T>(args, p, first, last); });
    } else if (p.has_vectors()) {
      fill_with_identities<T>(args.outputs[0]);
      fill_with_identities<T>(args.outputs[2]);
    }
  });
}

template <class T>
std::optional<std::string> verify_batch(const VerifyArgs& args, const Problem& p, int64_t batch) {
  const auto matrix = [&](const InputView& view) {
    const int64_t rows = view.shape[-2];
    const int64_t columns = view.shape[-1];
    return Matrix::copy_of(block(view.elements<T>(), batch, rows * columns), rows, columns, columns,
                           1);
  };
  const auto values = block(args.outputs[p.values_output()].elements<Real<T>>(), batch, p.k);
  const std::vector<double> s(values.begin(), values.end());
  const Matrix a = matrix(args.inputs[0]);
  constexpr double kEpsilon = std::numeric_limits<Real<T>>::epsilon();
  if (!p.has_vectors()) return check_singular_values(a, s, jacobi_singular_values(a), kEpsilon);
  return check_svd(a, matrix(args.outputs[0]), s, matrix(args.outputs[2]), kEpsilon);
}

std::optional<std::string> verify(const VerifyArgs& args) {
  const Problem p(args.inputs[0].shape, args.params);
  for (int64_t batch = 0; batch < p.batches; ++batch) {
    const auto problem = visit<kDTypes>(args.inputs[0].dtype,
                                        [&]<class T> { return verify_batch<T>(args, p, batch); });
    if (problem) return fmt::format("matrix {}: {}", batch, *problem);
  }
  return std::nullopt;
}

Sample sample(Sampler& sampler, DType dtype) {
  Shape shape = sampler.shape(2, 2).append({sampler.between(0, 6), sampler.between(0, 6)});
  if (sampler.rarely(64)) shape = {20, 3, 2};  // Enough for several chunks.
  // Above 25, LAPACK divides and conquers.
  if (sampler.rarely(128)) shape = {sampler.between(24, 32), sampler.between(24, 32)};
  return {{sampler.tensor(dtype, shape)},
          {{"full_matrices", sampler.coin()}, {"compute_uv", sampler.between(0, 3) < 3}}};
}

}  // namespace

OpRecord svd_record() {
  return {.name = "svd",
          .summary = "Singular value decomposition; s alone if compute_uv=false",
          .inputs = {{"a"}},
          .outputs = {"u", "s", "vh"},
          .params = {{"full_matrices", true}, {"compute_uv", true}},
          .dtypes = kDTypes,
          .infer = infer,
          .kernel = kernel,
          .verify = verify,
          .sample = sample};
}

}  // namespace internal

Svd svd(const Tensor& a, bool full_matrices) {
  const std::vector<Tensor> outputs =
      OpCall(find_op("svd"), {a}, {{"full_matrices", full_matrices}}).run();
  return {outputs[0], outputs[1], outputs[2]};
}

Tensor svdvals(const Tensor& a) {
  return OpCall(find_op("svd"), {a}, {{"compute_uv", false}}).run()[0];
}

}  // namespace tensan
