// Libraries differ in which scalars they refuse. So a call that breaks such a rule of its contract
// goes ahead, and is reported only if the library does refuse it.
#pragma once

#include <array>

#include "tensan/checker/core/elf.h"
#include "tensan/checker/interpose/stubs/stubs.h"
#include "tensan/contracts/call.h"

namespace tensan::checker {

// Tells whether we would see a library refuse a call. It refuses by calling XERBLA, which may end
// the process, and by setting `info`.
class RefusalWatch {
 public:
  RefusalWatch(const contracts::Signature& signature, const Module& library,
               const Decoration& decoration);

  // The first call routes the library's calls of XERBLA through note_refusal.
  bool can_see_refusal() const;

 private:
  const Module library_;
  const Decoration& decoration_;
  const bool has_info_;
  mutable std::atomic<bool> has_searched_{false};
  mutable std::atomic<bool> has_other_handlers_{false};
  mutable std::array<std::atomic<void**>, 6> slots_ =
      {};  // The first is the library's for `xerbla_`.
};

// A call under way that the library is expected to refuse.
struct Suspect {
  const contracts::Call& call;
  size_t argument;
  std::string_view remark = {};
  bool is_reported = false;
  bool has_other_fault = false;  // Such as a NaN, which the library may refuse instead.
};

// Reports the suspect of this thread's current call, if it has one. `position` is that of the
// argument that the library blames, or 0.
void note_refusal(int64_t position);

}  // namespace tensan::checker
