#include "tensan/checker/interpose/runtime/stacks.h"

#include <algorithm>
#include <array>
#include <memory>

#include "tensan/checker/core/elf.h"
#include "tensan/checker/interpose/runtime/other_stack.h"
#include "tensan/checker/interpose/runtime/own_memory.h"
#include "tensan/checker/interpose/runtime/python.h"
#include "tensan/diag/options.h"
#include "tensan/diag/unwind/unwinder.h"

namespace tensan::checker {

StackId keep_stack(const CallSite& site, size_t depth) {
  std::array<void*, StackStore::kMostFrames> addresses;
  const size_t count = quick_unwinder.unwind(site, std::span(addresses).first(depth));
  return kept_stacks.keep({addresses.data(), count});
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
  return program_stacks(
      std::move(label), frames(),
      script_ != nullptr ? script_->frames() : std::span<const internal::FrameView>());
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
