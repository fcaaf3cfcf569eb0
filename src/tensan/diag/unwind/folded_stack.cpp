#include "tensan/diag/unwind/folded_stack.h"

#include <unwind.h>

#include <algorithm>
#include <utility>

#include "tensan/base/arch/context.h"

namespace tensan::internal {
namespace {

// Ends a walk that a corrupt stack sends in a circle. An 8 MiB stack holds at most half
// this many frames.
constexpr uint64_t kMostFramesWalked = uint64_t{1} << 20;

// A cycle is folded once it occurs this many times. Fewer are easier to read unfolded.
constexpr size_t kCopiesToFold = 3;

}  // namespace

void FoldedStack::walk_from_signal(const ucontext_t& context) {
  add(as_return_address(instruction_pointer(context)), stack_pointer(context));
  walk_beyond(instruction_pointer(context));
}

void FoldedStack::walk_from(void* return_address) {
  add(return_address, 0);
  walk_beyond(reinterpret_cast<uintptr_t>(return_address));
}

// Always uses libgcc, which takes no lock unless a JIT has registered frames. libunwind takes a
// lock for every frame, with signals blocked: that is several times slower, and a timer could not
// interrupt the wait for the lock.
void FoldedStack::walk_beyond(uintptr_t pc) {
  struct Walk {
    FoldedStack& stack;
    uintptr_t first_pc;
    bool found = false;
    uint64_t count = 0;
  } walk = {*this, pc};
  const auto visit = [](_Unwind_Context* frame, void* state) -> _Unwind_Reason_Code {
    auto& [stack, first_pc, found, count] = *static_cast<Walk*>(state);
    // Set if a signal interrupted the frame, so that `here` is not a return address.
    int was_interrupted = 0;
    const uintptr_t here = _Unwind_GetIPInfo(frame, &was_interrupted);
    if (here == 0 || ++count > kMostFramesWalked) return _URC_END_OF_STACK;
    if (found)
      stack.add(as_return_address(was_interrupted != 0 ? here : here - 1), _Unwind_GetCFA(frame));
    found = found || here == first_pc;
    return _URC_NO_REASON;
  };
  _Unwind_Backtrace(visit, &walk);
}

void FoldedStack::add(void* return_address, uintptr_t sp) {
  account(return_address, sp);
  if (folding_ && extend_fold(return_address)) return;
  store(return_address);
  if (omitted_ == 0 && fold_count_ < folds_.size()) start_fold();
}

// A frame's size is known once its caller's stack pointer is.
void FoldedStack::account(void* return_address, uintptr_t sp) {
  void* const address = std::exchange(previous_address_, return_address);
  const uintptr_t low = std::exchange(previous_sp_, sp);
  if (low == 0 || sp <= low) return;
  auto usage = std::ranges::find(usages_, address, &Usage::address);
  if (usage == usages_.end()) {
    usage = std::ranges::min_element(usages_, {}, &Usage::bytes);
    *usage = {.address = address};
  }
  usage->bytes += std::min<uint64_t>(sp - low, UINT32_MAX);
  ++usage->frames;
}

FoldedStack::Usage FoldedStack::largest() const {
  return *std::ranges::max_element(usages_, {}, &Usage::bytes);
}

bool FoldedStack::extend_fold(void* return_address) {
  Fold& fold = folds_[fold_count_ - 1];
  const std::span<void* const> cycle = frames().subspan(fold.end - fold.length, fold.length);
  if (return_address != cycle[matched_]) {
    folding_ = false;
    for (void* address : cycle.first(std::exchange(matched_, 0))) store(address);
    return false;
  }
  if (++matched_ == fold.length) {
    matched_ = 0;
    ++fold.times;
  }
  return true;
}

void FoldedStack::store(void* return_address) {
  if (frame_count_ == frames_.size()) {
    ++omitted_;
  } else {
    frames_[frame_count_++] = return_address;
  }
}

void FoldedStack::start_fold() {
  const std::span<void* const> loose = frames().subspan(fold_count_ > 0 ? folds().back().end : 0);
  for (size_t length = 1; length * kCopiesToFold <= loose.size(); ++length) {
    const std::span<void* const> tail = loose.last(length * kCopiesToFold);
    const size_t repeated = tail.size() - length;
    if (!std::ranges::equal(tail.first(repeated), tail.last(repeated))) continue;
    frame_count_ -= repeated;
    folds_[fold_count_++] = {.end = frame_count_, .length = length, .times = kCopiesToFold - 1};
    folding_ = true;
    return;
  }
}

}  // namespace tensan::internal
