#include "tensan/preload/support/stacks.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <memory>

#include "tensan/diag/options.h"
#include "tensan/diag/unwind/unwinder.h"
#include "tensan/preload/support/elf.h"
#include "tensan/preload/support/memory.h"
#include "tensan/preload/support/other_stack.h"
#include "tensan/preload/support/python.h"
#include "tensan/preload/support/quick_unwinder.h"

namespace tensan::preload {
namespace {

struct KeptStack {
  uint64_t hash;
  StackId next;
  uint32_t size;
  std::array<void*, kMostKeptFrames> frames;
};

// It grows a page of stacks at a time, so that most programs map little of it.
constexpr size_t kStacksInPage = 2048;
using Page = std::array<KeptStack, kStacksInPage>;
constinit std::array<std::atomic<Page*>, (size_t{1} << kStackIdBits) / kStacksInPage> pages = {};
constinit std::array<std::atomic<StackId>, size_t{1} << 14> chains = {};
constinit std::atomic<StackId> next_id{1};

KeptStack& stack_at(StackId id) {
  return (*pages[id / kStacksInPage].load(std::memory_order_relaxed))[id % kStacksInPage];
}

// Two threads may add the same stack, which does no harm.
StackId add(std::atomic<StackId>& chain, uint64_t hash, std::span<void* const> frames) {
  constexpr StackId kEnd = StackId{1} << kStackIdBits;
  if (next_id.load(std::memory_order_relaxed) >= kEnd) return 0;
  const StackId id = next_id.fetch_add(1);
  if (id >= kEnd || map_once(pages[id / kStacksInPage]) == nullptr) return 0;
  KeptStack& stack = stack_at(id);
  stack.hash = hash;
  // One at a time: memcpy may be a sanitizer's, which this thread may be inside.
  for (void* frame : frames) static_cast<void* volatile&>(stack.frames[stack.size++]) = frame;
  stack.next = chain.load();
  while (!chain.compare_exchange_weak(stack.next, id)) {
  }
  return id;
}

}  // namespace

StackId keep_stack(const Frame* frame, size_t depth) {
  std::array<void*, kMostKeptFrames> addresses;
  const std::span frames(addresses.data(),
                         unwind_quickly(frame, std::span(addresses).first(depth)));
  uint64_t hash = 0;
  for (void* address : frames)
    hash = (std::rotl(hash, 23) ^ reinterpret_cast<uintptr_t>(address)) * 0x9e3779b97f4a7c15;
  std::atomic<StackId>& chain = chains[(hash >> 40) % chains.size()];
  for (StackId id = chain.load(std::memory_order_acquire); id != 0; id = stack_at(id).next) {
    if (stack_at(id).hash == hash) return id;
  }
  return add(chain, hash, frames);
}

std::span<void* const> kept_frames(StackId id) {
  if (id == 0) return {};
  return std::span(stack_at(id).frames).first(stack_at(id).size);
}

StackTrace program_frames(std::span<void* const> addresses) {
  const Module own = Module::own();
  const auto depth = static_cast<size_t>(options().stack_trace_depth);
  std::array<void*, StackTrace::kMaxFrames> kept;
  size_t size = 0;
  for (void* address : addresses) {
    if (size < depth && !own.contains(address)) kept[size++] = address;
  }
  return StackTrace({kept.data(), size});
}

void Origin::capture(const Frame* frame) {
  native_ = keep_stack(frame);
  if (script_ == nullptr && !is_in_python()) return;
  const OwnWork own_work;
  if (script_ == nullptr) script_ = &make_for_good<internal::ScriptStack>();
  script_->capture();
}

internal::LabelledStack Origin::labelled(std::string label) const {
  return {std::move(label), program_frames(frames()),
          script_ != nullptr ? script_->frames() : std::span<const internal::SourceFrame>()};
}

namespace {

bool report_with_stack(internal::Finding& finding, const void* caller) {
  constexpr int kMostOwnFrames = 16;
  std::array<void*, StackTrace::kMaxFrames + kMostOwnFrames> addresses;
  const auto count = static_cast<size_t>(internal::unwind(addresses.data(), addresses.size()));
  std::span<void* const> frames(addresses.data(), count);
  if (const auto found = std::ranges::find(frames, caller); found != frames.end())
    frames = {found, frames.end()};
  const auto script = std::make_unique<internal::ScriptStack>();
  script->capture();
  finding.stacks.insert(finding.stacks.begin(), {"", program_frames(frames), script->frames()});
  return internal::report_unless_suppressed(finding);
}

}  // namespace

bool report_here(internal::Finding finding, const void* caller) {
  bool counts = false;
  on_large_stack([&] { counts = report_with_stack(finding, caller); });
  return counts;
}

}  // namespace tensan::preload
