#include "tensan/checker/interpose/blas/routine.h"

#include <array>
#include <optional>

#include "tensan/base/random.h"
#include "tensan/checker/core/call_traits.h"
#include "tensan/checker/core/stand_in.h"
#include "tensan/checker/interpose/blas/activity.h"
#include "tensan/checker/interpose/blas/batch.h"
#include "tensan/checker/interpose/blas/findings.h"
#include "tensan/checker/interpose/blas/heap_inspector.h"
#include "tensan/checker/interpose/heap/allocator.h"
#include "tensan/checker/interpose/runtime/own_memory.h"
#include "tensan/checker/interpose/runtime/per_thread.h"
#include "tensan/checker/interpose/runtime/sanitizers.h"
#include "tensan/checker/interpose/runtime/session.h"
#include "tensan/contracts/inspection.h"

namespace tensan::checker {
namespace {

using contracts::Argument;
using contracts::Call;
using contracts::Interface;

[[gnu::noinline]] void tell_tsan(const Call& call, void* caller) {
  contracts::for_each_access(call, [&](const void* start, size_t size_bytes, bool is_written) {
    (is_written ? __tsan_write_range_pc : __tsan_read_range_pc)(start, size_bytes, caller);
  });
}

// This thread's cache entry for a call site. Null in a thread that is ending.
CachedVerdict* cached_verdict_for(const void* return_address) {
  constexpr int kBits = 5;
  auto* const all = PerThread<std::array<CachedVerdict, 1 << kBits>, Part::kCachedVerdicts>::own();
  const uint64_t hash = internal::scramble(address_of(return_address));
  return all != nullptr ? &(*all)[hash >> (64 - kBits)] : nullptr;
}

contracts::Room measure_small_block_first(const void* start, int64_t wanted_bytes, bool is_array) {
  const int64_t bytes = heap_blocks.small_block_bytes(address_of(start));
  return bytes >= wanted_bytes ? contracts::Room{contracts::Room::State::kLive, bytes}
                               : measure_room(start, wanted_bytes, is_array);
}

// Whether the call has enough work to be multithreaded. A submatrix of a large matrix, or a thin
// matrix, can have a long extent but little work.
bool is_dense(const Call& call) {
  constexpr int64_t kLeastSide = 128;
  const auto is_long = [&](std::string_view size) {
    return call.index_of(size) == contracts::kNoArgument ||
           call.value(call.index_of(size)) >= kLeastSide;
  };
  return is_long("m") && is_long("n") && is_long("k");
}

// Reports the outcome of a call on a StandIn. If the library stayed inside the array and the
// contract is unsure of its extent, there is no fault. A short workspace still gets a warning,
// since the next call may well overrun it.
void report_trial(const Call& call, const contracts::Violation& violation, bool went_past) {
  const OwnWork own_work;
  if (went_past) {
    report_violation(
        call, violation,
        {.remark = "confirmed: given a longer copy of the array, the library used the extra part"});
  } else if ((call.unsure() & contracts::bit(violation.argument)) == 0 &&
             violation.fault != contracts::Fault::kOverlap) {
    report_violation(
        call, violation,
        {.remark = "this call stayed inside, but other data, sizes or libraries may not",
         .is_proven = false});
  }
}

// Finding the width calls into BLAS, so it is done only for routines that take integers. A module
// that calls its own copy of dlamch has not begun to use BLAS.
size_t integer_bytes_for(const BlasStub& stub, const Module& library) {
  const auto is_integer = [](const Argument& argument) {
    return argument.element == contracts::Element::kInteger &&
           argument.role != contracts::Role::kLetter;
  };
  const contracts::Contract& contract = contracts::routines()[stub.entry_point.routine].contract();
  return std::ranges::any_of(contract.arguments, is_integer)
             ? find_integer_bytes(library, stub.decoration)
             : sizeof(int32_t);
}

}  // namespace

const BlasRoutine* BlasRoutine::make(const BlasStub& stub, const Module& library) {
  const contracts::Routine& routine = contracts::routines()[stub.entry_point.routine];
  const bool returns_complex =
      stub.entry_point.interface == Interface::kFortran && is_complex(routine.precision) &&
      routine.contract().arguments.back().domain == contracts::Domain::kCblas;
  if (returns_complex && returns_complex_through_argument(library, stub.decoration)) return nullptr;
  return &make_permanent<BlasRoutine>(stub, library);
}

BlasRoutine::BlasRoutine(const BlasStub& stub, const Module& library)
    : signature_(contracts::routines()[stub.entry_point.routine],
                 contracts::routines()[stub.entry_point.routine].contract(),
                 stub.entry_point.interface, integer_bytes_for(stub, library)),
      reader_(signature_, is_openblas(library, stub.decoration)),
      refusals_(signature_, library, stub.decoration),
      pool_size_(find_pool_size(library, stub.decoration)),
      threading_threshold_(threading_threshold(signature_.routine().name.view())),
      has_sizing_results_(
          std::ranges::any_of(signature_.contract().arguments, &Argument::sizes_others)) {}

[[gnu::flatten]] void BlasRoutine::check(void* target, SavedCall& saved) const {
  CachedVerdict* const cached_verdict = cached_verdict_for(saved.return_address);
  if (cached_verdict == nullptr || cached_verdict->routine() != this)
    return inspect(target, saved, cached_verdict);
  int64_t difference = 0;
  reader_.for_each_scalar(saved, /*group=*/0, [&](size_t position, int64_t value) {
    difference |= value ^ cached_verdict->scalars()[position];
  });
  const auto unknown_extents = difference == 0
                                   ? cached_verdict->try_to_pass(saved, measure_small_block_first)
                                   : std::nullopt;
  if (!unknown_extents) return inspect(target, saved, cached_verdict);
  tally.add(&Tally::calls, 1);
  if (*unknown_extents > 0) tally.add(&Tally::unknown_extents, *unknown_extents);
  forward(target, saved, /*is_threaded=*/false);
}

[[gnu::noinline, gnu::flatten]] void BlasRoutine::inspect(void* target, SavedCall& saved,
                                                          CachedVerdict* cached_verdict) const {
  tally.add(&Tally::calls, 1);
  if (signature_.routine().batching != contracts::Batching::kNone)
    return inspect_batch(target, saved);
  const Scalars scalars = reader_.read_scalars(saved);
  Call call(signature_);
  HeapInspector inspector(refusals_);
  const bool has_legal_layout = reader_.read(saved, scalars, call);
  if (!has_legal_layout) report_illegal_layout(call, static_cast<int>(saved.word(0)));
  if (call_traits.is_wanted()) [[unlikely]]
    call_traits.add(call);
  const bool passed = has_legal_layout && inspector.inspect(call);
  tally.add(&Tally::unknown_extents, inspector.unknown_extents());

  if (inspector.has_doubts()) [[unlikely]] {
    try_call(target, saved, call, inspector, passed);
  } else {
    if (passed && has_tsan()) tell_tsan(call, saved.return_address);
    const bool is_large = inspector.largest_extent() >= threading_threshold_;
    const bool needs_more = is_large || has_sizing_results_ || signature_.inspected() != 0 ||
                            has_tsan() || call_traits.is_wanted();
    if (passed && !needs_more && cached_verdict != nullptr &&
        cached_verdict->is_due_for_replacement())
      cache_verdict(call, *cached_verdict, scalars);
    forward(target, saved, is_large && is_dense(call));
  }

  if (has_sizing_results_ && passed && !call.is_query() && info_of(saved, call) == 0 &&
      inspector.inspect_results(call) && has_tsan()) {
    tell_tsan(call, saved.return_address);
  }
}

[[gnu::noinline]] void BlasRoutine::inspect_batch(void* target, SavedCall& saved) const {
  Call call(signature_);
  BatchInspector inspector(reader_, saved, refusals_);
  inspector.inspect_all(call);
  tally.add(&Tally::unknown_extents, inspector.unknown_extents());
  if (!inspector.has_doubts()) return forward(target, saved, /*is_threaded=*/false);
  internal::FixedText<64> remark;
  remark.write(inspector.circumstances().remark);
  try_call(target, saved, call, inspector, /*is_whole=*/false, remark.view());
}

[[gnu::noinline]] void BlasRoutine::try_call(void* target, SavedCall& saved, const Call& call,
                                             const HeapInspector& inspector, bool is_whole,
                                             std::string_view remark) const {
  const std::span<const contracts::Violation> arrays = inspector.doubtful_arrays();
  std::array<std::optional<StandIn>, HeapInspector::kMostDoubtfulArrays> stand_ins;
  for (size_t i = 0; i < arrays.size(); ++i) {
    const size_t index = arrays[i].argument;
    const OwnWork own_work;
    StandIn stand_in = {};
    if (stand_in.make(const_cast<void*>(call.address(index)),
                      static_cast<size_t>(arrays[i].available_bytes),
                      static_cast<size_t>(call.extent(index)) * signature_.element_bytes(index))) {
      stand_ins[i] = stand_in;
      saved.set_pointer(reader_.place_of_argument(index), stand_in.address());
    }
  }

  Suspect suspect = {call, inspector.doubtful_scalar(), remark};
  suspect.has_other_fault = inspector.has_reported();
  const bool is_suspect = suspect.argument != contracts::kNoArgument;
  forward(target, saved,
          inspector.largest_extent() >= threading_threshold_ && !is_suspect && is_dense(call),
          is_suspect ? &suspect : nullptr);
  if (const int64_t info = is_suspect ? info_of(saved, call) : 0; info < 0) {
    const BlasCall outer = set_blas_call({this, &saved, &suspect});
    note_refusal(-info);
    set_blas_call(outer);
  }

  for (size_t i = 0; i < arrays.size(); ++i) {
    const OwnWork own_work;
    std::optional<StandIn>& stand_in = stand_ins[i];
    saved.set_pointer(reader_.place_of_argument(arrays[i].argument),
                      call.address(arrays[i].argument));
    const bool went_past = stand_in && stand_in->finish();
    if (!suspect.is_reported && !inspector.has_reported(arrays[i].argument) &&
        (went_past || !inspector.has_reported()))
      report_trial(call, arrays[i], went_past);
    is_whole = is_whole && stand_in;
  }
  if (!is_whole && !suspect.is_reported && !inspector.has_reported()) {
    tally.add(&Tally::calls, UINT64_MAX);  // Subtracts 1: the call counts as unchecked instead.
    tally.add(&Tally::unchecked_calls, 1);
    note_unchecked_routine(signature_.routine().name.view());
  }
}

void BlasRoutine::cache_verdict(const Call& call, CachedVerdict& cached_verdict,
                                const Scalars& scalars) const {
  cached_verdict.reset(*this, scalars);
  for (const size_t index : contracts::Each(call.referenced())) {
    const int64_t extent = call.extent(index);
    if (extent == 0) continue;
    const uint64_t mask = contracts::bit(index);
    cached_verdict.add_argument(reader_.place_of_argument(index),
                                extent * static_cast<int64_t>(signature_.element_bytes(index)),
                                (signature_.arrays() & mask) != 0, (call.written() & mask) != 0);
  }
}

void BlasRoutine::watch(void* target, SavedCall& saved) const {
  forward(target, saved, /*is_threaded=*/false);
}

void BlasRoutine::forward(void* target, SavedCall& saved, bool is_threaded,
                          Suspect* suspect) const {
  const BlasCall outer = set_blas_call({this, &saved, suspect});
  if (is_threaded && pool_size_ != nullptr && pool_size_() > 1)
    begin_using_pool(saved.site(), /*can_hang_fork=*/true);
  tensan_forward(target, saved, reader_.stack_words());
  if (is_using_pool) end_using_pool();
  set_blas_call(outer);
}

void BlasRoutine::describe(const SavedCall& saved, internal::Writer& out) const {
  Call call(signature_);
  reader_.read(saved, reader_.read_scalars(saved), call);
  std::array<char, 512> scalars;
  out.print("{} with {}", signature_.routine().name.view(), call.scalars(scalars));
  for (const size_t index : contracts::Each(signature_.arrays())) {
    out.print(" {}={}", call.argument(index).name.view(), call.address(index));
  }
}

// The call's `info` result, or 0 if the routine has none.
int64_t BlasRoutine::info_of(const SavedCall& saved, const Call& call) const {
  const size_t info = call.index_of("info");
  if (info == contracts::kNoArgument) return 0;
  if (signature_.interface() != Interface::kFortran)
    return static_cast<int32_t>(saved.integer_result);
  return call.address(info) != nullptr ? call.integer_at(info, 0) : 0;
}

}  // namespace tensan::checker
