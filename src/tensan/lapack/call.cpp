#include "tensan/lapack/call.h"

#include <cmath>
#include <limits>

#include "tensan/base/sanitizers/asan.h"
#include "tensan/base/sync/fork.h"
#include "tensan/contracts/inspection.h"
#include "tensan/diag/fail.h"
#include "tensan/diag/report.h"
#include "tensan/engine/engine.h"
#include "tensan/engine/threads/blas_threads.h"
#include "tensan/engine/threads/openmp.h"

namespace tensan::lapack {
namespace {

using contracts::Call;
using contracts::Each;
using contracts::Room;
using contracts::Signature;
using internal::fail;

constinit internal::ForkGate library_gate(internal::LockRank::kBlasCalls);
const internal::ForkRegistration kForkRegistration = internal::close_across_fork<library_gate>();

template <class T>
int64_t round_up(T answer) {
  // T represents every integer up to this exactly.
  constexpr auto kExact = static_cast<T>(uint64_t{1} << std::numeric_limits<T>::digits);
  const T bound = answer < kExact ? answer : std::nextafter(answer, std::numeric_limits<T>::max());
  const double length = std::ceil(static_cast<double>(bound));
  if (std::isnan(length) || length < 0 || length > std::numeric_limits<Int>::max()) {
    fail("a workspace query returned {}, which overflows LAPACK's 32-bit integers", answer);
  }
  return static_cast<int64_t>(length);
}

Signature signature_of(const contracts::Routine& routine) {
  return {routine, routine.contract(), contracts::Interface::kFortran, sizeof(Int)};
}

void check_integers_fit(const Call& call) {
  for (size_t position = 0; const size_t index : Each(call.signature().passed())) {
    ++position;
    if (call.value(index) <= INT32_MAX) continue;
    fail("{} argument {} ({}) is {}, which overflows LAPACK's 32-bit integers", call.name(),
         position, call.argument(index).name.view(), call.value(index));
  }
}

// Takes each array's length from its span, unless ASan shows that less memory is accessible. A span
// that overstates its memory is also reported as a finding.
class SpanInspector final : public contracts::Inspector {
 public:
  SpanInspector() : Inspector(/*reads_numbers=*/false) {}

  std::array<int64_t, contracts::kMostArguments> lengths = {};

 private:
  int64_t claimed_bytes(const Call& call, size_t index) const {
    return lengths[index] * static_cast<int64_t>(call.signature().element_bytes(index));
  }

  Room measure(const Call& call, size_t index, int64_t wanted_bytes) override {
    const int64_t claimed = claimed_bytes(call, index);
    if (claimed < wanted_bytes) return {Room::State::kLive, claimed};
    const size_t actual =
        internal::accessible_bytes(call.address(index), static_cast<size_t>(wanted_bytes));
    return {Room::State::kLive, static_cast<int64_t>(actual)};
  }

  void on_violation(const Call& call, const contracts::Violation& violation) override {
    const std::string message = describe(call, violation);
    const std::string hint = contracts::hint(call, violation);
    if (violation.fault == contracts::Fault::kShortArray &&
        violation.available_bytes < claimed_bytes(call, violation.argument)) {
      internal::report({.kind = internal::kBlasShortArray,
                        .message = message,
                        .stacks = {internal::stack_at("", StackTrace::capture())},
                        .hint = hint,
                        .fields = {{"routine", call.signature().routine().name.view()},
                                   {"argument", call.argument(violation.argument).name.view()}}});
    }
    fail("{}{}{}", message, hint.empty() ? "" : "\nhint: ", hint);
  }
};

}  // namespace

int64_t length_from_query(float answer) { return round_up(answer); }
int64_t length_from_query(double answer) { return round_up(answer); }

// Call OpenMP before entering the fork gate. libomp's fork handler takes its locks before ours
// closes the gate, so an OpenMP call from inside the gate could deadlock.
detail::LibraryScope::LibraryScope() : hidden_(internal::TsanAudit::active()) {
  // current_engine() creates the engine if need be, which also sizes OpenBLAS's thread pool.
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

detail::Sizes::Sizes(const contracts::Family& family, Precision precision)
    : signature_(signature_of(family[precision].routine())) {}

Call detail::Sizes::evaluate() const {
  Call call(signature_);
  for (const size_t index : Each(signature_.passed() & ~signature_.arrays()))
    call.set(index, values_[index]);
  call.evaluate();
  return call;
}

int64_t& detail::Sizes::operator[](std::string_view name) {
  return values_.at(Call(signature_).index_of(name));
}

int64_t detail::Sizes::least(std::string_view name) const {
  const Call call = evaluate();
  const size_t index = call.index_of(name);
  return call.argument(index).is_array() ? call.extent(index) : call.need(index).least;
}

void detail::Sizes::choose_least(std::initializer_list<std::string_view> names) {
  check_integers_fit(evaluate());
  for (const std::string_view name : names) (*this)[name] = least(name);
  SpanInspector().check_scalars(evaluate());
}

std::string detail::Sizes::describe() const {
  const Call call = evaluate();
  return call.name() + " with " + call.scalars();
}

void detail::check_call(const contracts::Routine& routine, std::span<const Value> values) {
  const Signature signature = signature_of(routine);
  Call call(signature);
  SpanInspector inspector;
  const Int info = 0;  // A placeholder: LAPACKE supplies the real `info` argument.
  auto next = values.begin();
  for (const size_t index : Each(signature.passed())) {
    const Value value = next != values.end() ? *next++ : Value{1, &info};
    if (call.argument(index).role < contracts::Role::kResult) {
      call.set(index, value.count);
    } else {
      call.set_address(index, value.start);
      inspector.lengths[index] = value.count;
    }
  }
  check_integers_fit(call);
  inspector.inspect(call);
  // TSan cannot see inside the library, so tell it of the accesses. Leave out the gaps between a
  // matrix's columns, which another thread may be using.
  if (internal::kTsan) contracts::for_each_access(call, internal::tsan_note_access);
}

void detail::check_info(const contracts::Routine& routine, Int info) {
  // LAPACKE counts its layout argument too.
  if (info < 0) fail("{} refused the value of argument {}", routine.name.view(), -info - 1);
}

void detail::expect_convergence(const contracts::Family& family, Precision precision, Int info) {
  if (info > 0)
    fail("{} did not converge (info={})", family[precision].routine().name.view(), info);
}

}  // namespace tensan::lapack
