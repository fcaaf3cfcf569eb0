// An entry point of one library: checks its calls and forwards them.
#pragma once

#include "tensan/base/text/writer.h"
#include "tensan/checker/core/arguments.h"
#include "tensan/checker/core/cached_verdict.h"
#include "tensan/checker/core/call_traits.h"
#include "tensan/checker/interpose/blas/libraries.h"
#include "tensan/checker/interpose/blas/refusals.h"
#include "tensan/checker/interpose/stubs/stubs.h"
#include "tensan/contracts/call.h"

namespace tensan::checker {

inline constinit CallTraits call_traits;

class HeapInspector;

class BlasRoutine {
 public:
  // Null if the library's calling convention for this function differs from the contract's.
  static const BlasRoutine* make(const BlasStub& stub, const Module& library);

  BlasRoutine(const BlasStub& stub, const Module& library);

  const contracts::Signature& signature() const { return signature_; }

  void check(void* target, SavedCall& saved) const;

  // Forwards a call unchecked, but so that a crash or a fork can tell that it is under way.
  void watch(void* target, SavedCall& saved) const;

  // "dgemm with m=4 ...". Async-signal-safe.
  void describe(const SavedCall& saved, internal::Writer& out) const;

 private:
  void inspect(void* target, SavedCall& saved, CachedVerdict* cached_verdict) const;
  void inspect_batch(void* target, SavedCall& saved) const;
  void cache_verdict(const contracts::Call& call, CachedVerdict& cached_verdict,
                     const Scalars& scalars) const;

  // Makes the call and watches what the library does, to settle the inspector's doubts. `is_whole`
  // says whether everything else was checked.
  void try_call(void* target, SavedCall& saved, const contracts::Call& call,
                const HeapInspector& inspector, bool is_whole, std::string_view remark = {}) const;

  void forward(void* target, SavedCall& saved, bool is_threaded, Suspect* suspect = nullptr) const;
  int64_t info_of(const SavedCall& saved, const contracts::Call& call) const;

  const contracts::Signature signature_;
  const ArgumentReader reader_;
  const RefusalWatch refusals_;
  const ThreadCount pool_size_;
  const int64_t threading_threshold_;
  const bool has_sizing_results_;
};

}  // namespace tensan::checker
