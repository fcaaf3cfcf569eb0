#include "tensan/checker/interpose/runtime/stacks.h"

#include <algorithm>
#include <array>
#include <memory>

#include "tensan/checker/core/elf.h"
#include "tensan/checker/interpose/runtime/careful_reads.h"
#include "tensan/checker/interpose/runtime/other_stack.h"
#include "tensan/checker/interpose/runtime/own_memory.h"
#include "tensan/checker/interpose/runtime/python.h"
#include "tensan/diag/options.h"
#include "tensan/diag/unwind/unwinder.h"

namespace tensan::checker {

[[gnu::noinline]] StackId keep_stack_slowly(CallSite site, size_t depth) {
  // Making a thread's record may call malloc, so a thread without one goes without a cache.
  OwnStackCache* const own = own_thread_record != nullptr ? StackCaches::own() : nullptr;
  if (own != nullptr && !std::exchange(own->has_tried_to_map, true))
    own->cache = static_cast<StackCache*>(internal::map_zeros(sizeof(StackCache)));
  std::array<void*, StackStore::kMostFrames> addresses;
  const size_t count = quick_unwinder.unwind(site, std::span(addresses).first(depth));
  return kept_stacks.keep({addresses.data(), count});
}

// The kernel does not show the frame pointer, so the walk ends at a frame that needs it, unless
// some inner frame has saved it.
Origin keep_origin_of(const ThreadRecord& thread,
                      const std::optional<internal::BlockedCall>& call) {
  Origin origin;
  if (!can_recover_from_reads()) return origin;
  if (call) {
    std::array<void*, StackStore::kMostFrames> addresses = {};
    try_reading([&] {
      quick_unwinder.unwind({pointer_to(call->instruction_pointer), call->stack_pointer, 0},
                            addresses, end_of_stack(call->stack_pointer, thread.handle));
    });
    origin.native = kept_stacks.keep({addresses.begin(), std::ranges::find(addresses, nullptr)});
  }
  try_reading([&] { origin.script = keep_python_stack(python_thread_of(thread.handle)); });
  return origin;
}

internal::Stack program_stack(std::string label, std::span<void* const> addresses) {
  const Module own = Module::own();
  const auto depth = static_cast<size_t>(options().stack_trace_depth);
  internal::Stack stack = {.label = std::move(label), .skip_machinery = true};
  for (void* address : addresses) {
    if (stack.addresses.size() < depth && !own.contains(address))
      stack.addresses.push_back(address);
  }
  return stack;
}

Stacks program_stacks(std::string label, std::span<void* const> addresses,
                      std::span<const internal::FrameView> script) {
  Stacks stacks = {program_stack(label, addresses)};
  if (!stacks[0].addresses.empty() && !script.empty())
    stacks.push_back({std::move(label), {script.begin(), script.end()}, /*is_python=*/true});
  return stacks;
}

Stacks program_stacks(std::string label, Origin origin) {
  const auto script = std::make_unique<internal::ScriptStack>();
  read_kept_python_stack(origin.script, *script);
  return program_stacks(std::move(label), kept_stacks.frames(origin.native), script->frames());
}

void append(Stacks& stacks, const Stacks& more) {
  stacks.insert(stacks.end(), more.begin(), more.end());
}

void CapturedStack::capture(const CallSite& site) {
  native_ = keep_stack(site);
  if (script_ == nullptr && !is_in_python()) return;
  const OwnWork own_work;
  if (script_ == nullptr) script_ = &make_permanent<internal::ScriptStack>();
  script_->capture();
}

Stacks CapturedStack::labelled(std::string label) const {
  return program_stacks(std::move(label), frames(), script_frames());
}

namespace {

bool report_with_stack(internal::Finding& finding, const void* caller) {
  constexpr int kMostOwnFrames = 32;
  std::array<void*, StackTrace::kMaxFrames + kMostOwnFrames> addresses;
  const auto count = static_cast<size_t>(internal::unwind(addresses.data(), addresses.size()));
  std::span<void* const> frames(addresses.data(), count);
  if (const auto found = std::ranges::find(frames, caller); found != frames.end())
    frames = {found, frames.end()};
  const auto script = std::make_unique<internal::ScriptStack>();
  script->capture();
  Stacks stacks = program_stacks("", frames, script->frames());
  append(stacks, finding.stacks);
  finding.stacks = std::move(stacks);
  return internal::report_unless_suppressed(finding);
}

}  // namespace

bool report_here(internal::Finding finding, const void* caller) {
  bool counts = false;
  on_large_stack([&] { counts = report_with_stack(finding, caller); });
  return counts;
}

}  // namespace tensan::checker
