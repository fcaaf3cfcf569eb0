#include "tensan/lapack/call.h"

#include <cmath>
#include <limits>

#include "tensan/diag/asan.h"
#include "tensan/diag/fail.h"
#include "tensan/diag/finding.h"
#include "tensan/engine/blas_threads.h"
#include "tensan/engine/engine.h"
#include "tensan/engine/openmp.h"

namespace tensan::lapack {
namespace {

using contracts::Argument;
using contracts::Call;
using internal::fail;

constinit internal::ForkGate library_gate;
const internal::ForkRegistration kForkRegistration =
    internal::close_across_fork<library_gate>(internal::ForkStage::kBlas);

template <class T>
int64_t round_up(T answer) {
  // Up to here every integer is exact.
  constexpr auto kExact = static_cast<T>(uint64_t{1} << std::numeric_limits<T>::digits);
  const T bound = answer < kExact ? answer : std::nextafter(answer, std::numeric_limits<T>::max());
  const double length = std::ceil(static_cast<double>(bound));
  if (std::isnan(length) || length < 0 || length > std::numeric_limits<Int>::max()) {
    fail("a workspace query returned {}, which overflows LAPACK's 32-bit integers", answer);
  }
  return static_cast<int64_t>(length);
}

void check_scalars(const Call& call) {
  for (const auto check : {contracts::check_scalar, contracts::check_index_range}) {
    for (const Argument& argument : call.contract().arguments) {
      if (!argument.exists_in(call.precision())) continue;
      if (const auto problem = check(call, argument)) throw Error(*problem);
    }
  }
}

// Whether the array is as long as its span says, and then as long as ASan says.
void check_length(const Call& call, const Argument& argument, const void* start) {
  const size_t element_bytes = call.element_bytes(argument.element);
  const size_t claimed = static_cast<size_t>(call[argument.name]) * element_bytes;
  if (const auto problem = check_array(call, argument, claimed)) {
    const std::string hint = short_array_hint(call, argument, claimed);
    fail("{}{}{}", *problem, hint.empty() ? "" : "\nhint: ", hint);
  }

  const size_t needed = static_cast<size_t>(argument.least(call)) * element_bytes;
  const size_t actual = internal::accessible_bytes(start, needed);
  if (const auto problem = check_array(call, argument, actual)) {
    internal::report({.kind = internal::kBlasShortArray,
                      .message = *problem,
                      .stacks = {{"", StackTrace::capture()}},
                      .hint = short_array_hint(call, argument, actual)});
    throw Error(*problem);
  }
}

// TSan cannot see inside the library. The gaps between a matrix's columns may be another thread's.
void tell_tsan(const Call& call, const Argument& argument, const void* start) {
  const size_t element_bytes = call.element_bytes(argument.element);
  const bool has_gaps = !argument.leading.empty() && call[argument.leading] > argument.size(call);
  const auto runs = static_cast<size_t>(has_gaps ? argument.columns(call) : 1);
  const auto length = static_cast<size_t>(has_gaps ? argument.size(call) : argument.least(call));
  const auto step = static_cast<size_t>(has_gaps ? call[argument.leading] : 0);
  for (size_t run = 0; run < runs && length > 0; ++run) {
    internal::tsan_note_access(static_cast<const std::byte*>(start) + (run * step * element_bytes),
                               length * element_bytes, argument.use == contracts::Use::kWritten);
  }
}

}  // namespace

int64_t length_from_query(float answer) { return round_up(answer); }
int64_t length_from_query(double answer) { return round_up(answer); }

// OpenMP is called outside the gate: libomp's fork handler takes its locks before ours closes that.
detail::LibraryScope::LibraryScope() : hidden_(internal::TsanAudit::active()) {
  // Making the engine is what sizes OpenBLAS's own pool.
  const int threads = current_engine().options().blas_threads;
  if (threads > 0 && internal::blas_uses_openmp()) {
    openmp_threads_ = internal::openmp_threads();
    internal::set_openmp_threads(threads);
  }
  pass_.emplace(library_gate);
}

detail::LibraryScope::~LibraryScope() {
  pass_.reset();
  if (openmp_threads_ > 0) internal::set_openmp_threads(openmp_threads_);
}

void detail::choose_least(Call& call, std::initializer_list<std::string_view> names) {
  // In order, so that no formula sees an unchecked value.
  for (const Argument& argument : call.contract().arguments) {
    if (!argument.exists_in(call.precision())) continue;
    if (std::ranges::count(names, argument.name) > 0) call[argument.name] = argument.least(call);
    if (const auto problem = check_scalar(call, argument)) throw Error(*problem);
  }
  check_scalars(call);
}

void detail::check_call(Call& call, std::span<const Value> values) {
  const auto for_each_argument = [&](const auto& visit) {
    auto value = values.begin();
    for (const Argument& argument : call.contract().arguments) {
      if (argument.exists_in(call.precision())) visit(argument, *value++);
    }
  };
  for_each_argument(
      [&](const Argument& argument, Value value) { call[argument.name] = value.count; });
  check_scalars(call);
  for_each_argument([&](const Argument& argument, Value value) {
    if (!argument.is_array()) return;
    check_length(call, argument, value.start);
    if (internal::kTsan) tell_tsan(call, argument, value.start);
  });
}

void detail::check_info(const Call& call, Int info) {
  // LAPACKE counts its layout argument too.
  if (info < 0) fail("{} refused the value of argument {}", call.routine(), -info - 1);
}

void detail::expect_convergence(const contracts::Contract& contract, Precision precision,
                                Int info) {
  if (info > 0) fail("{} did not converge (info={})", Call(contract, precision).routine(), info);
}

}  // namespace tensan::lapack
