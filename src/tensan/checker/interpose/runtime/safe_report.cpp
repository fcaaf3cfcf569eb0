#include "tensan/checker/interpose/runtime/safe_report.h"

#include <unistd.h>

#include <new>

#include "tensan/base/arch/context.h"
#include "tensan/checker/interpose/runtime/stack_walk.h"
#include "tensan/diag/options.h"
#include "tensan/diag/output/output.h"

namespace tensan::checker {

bool SafeReport::publish(internal::FindingKind kind, void (*fill)(SafeReport&, const void*),
                         const void* context) {
  const OwnWork own_work;
  void* const memory = internal::map_zeros(sizeof(SafeReport));
  if (memory == nullptr) {
    return internal::report_and_continue(
        {.kind = kind, .message = "there is no memory to say more", .process = getpid()});
  }
  SafeReport& report = *new (memory) SafeReport;
  fill(report, context);
  const bool counts = internal::report_and_continue({.kind = kind,
                                                     .message = report.message.view(),
                                                     .stacks = report.stacks_.all(),
                                                     .hint = report.hint.view(),
                                                     .process = getpid()});
  internal::unmap(memory, sizeof(SafeReport));
  return counts;
}

void SafeReport::push(Storage& storage, void* address) {
  if (storage.size < static_cast<size_t>(options().stack_trace_depth) &&
      !Module::own().contains(address)) {
    storage.addresses[storage.size++] = address;
  }
}

SafeReport::Storage& SafeReport::next_storage() { return storage_[std::min(used_++, kMostStacks)]; }

void SafeReport::finish(std::string_view label, const Storage& storage) {
  if (&storage == &storage_.back()) return;
  const std::span<void* const> addresses(storage.addresses.data(), storage.size);
  stacks_.add(
      {.label = label, .addresses = addresses, .skip_machinery = true, .trim_runtime = true},
      storage.script.frames());
}

void SafeReport::add(std::string_view label, Origin origin) {
  Storage& storage = next_storage();
  for (void* address : kept_stacks.frames(origin.native)) push(storage, address);
  read_kept_python_stack(origin.script, storage.script);
  if (origin.native == 0 && origin.script != 0)
    return stacks_.add({.label = label, .frames = storage.script.frames(), .is_python = true});
  finish(label, storage);
}

void SafeReport::add(std::string_view label, const CapturedStack& stack) {
  Storage& storage = next_storage();
  for (void* address : stack.frames()) push(storage, address);
  storage.script.assign(stack.script_frames());
  finish(label, storage);
}

// `inner` gets the frames up to the first signal, and `outer` those beyond `depth` signals. With a
// depth of 0, `inner` gets them all.
void SafeReport::walk(uintptr_t instruction, Storage& inner, Storage* outer, int depth) {
  Storage* storage = nullptr;
  void* previous = nullptr;
  walk_stack([&](const WalkedFrame& frame) {
    if (storage != nullptr && frame.was_interrupted && depth-- > 0) {
      if (inner.size > 0 && inner.addresses[inner.size - 1] == previous) --inner.size;
      storage = outer;
      outer->size = 0;
    }
    if (storage == nullptr && frame.instruction == instruction) storage = &inner;
    previous = frame.was_interrupted ? internal::as_return_address(frame.instruction)
                                     : pointer_to(frame.instruction);
    if (storage != nullptr) push(*storage, previous);
    return true;
  });
  if (storage == nullptr) push(inner, pointer_to(instruction));
}

void SafeReport::add_own(std::string_view label, uintptr_t instruction) {
  Storage& storage = next_storage();
  walk(instruction, storage, nullptr, 0);
  storage.script.capture();
  finish(label, storage);
}

void SafeReport::add_handler(uintptr_t instruction, std::string_view interrupted_label, int depth) {
  Storage& handler = next_storage();
  Storage& interrupted = next_storage();
  walk(instruction, handler, &interrupted, depth);
  interrupted.script.capture();
  finish("", handler);
  finish(interrupted_label, interrupted);
}

void halt_if_asked(internal::FindingKind error) {
  if (!internal::halts_after(error)) return;
  // Hold the lock, so that the exit cannot cut another thread's report short.
  const internal::ReportLock lock;
  internal::halt();
}

}  // namespace tensan::checker
