#include "tensan/checker/interpose/heap/operators.h"

#include <dlfcn.h>

#include <array>
#include <atomic>
#include <utility>

#include "tensan/checker/interpose/heap/allocator.h"
#include "tensan/checker/interpose/runtime/interpose.h"
#include "tensan/checker/interpose/runtime/slot_writer.h"

namespace tensan::checker {
namespace {

constexpr auto kOperators = std::to_array<std::string_view>({
    "_Znwm",
    "_Znam",
    "_ZnwmRKSt9nothrow_t",
    "_ZnamRKSt9nothrow_t",
    "_ZnwmSt11align_val_t",
    "_ZnamSt11align_val_t",
    "_ZnwmSt11align_val_tRKSt9nothrow_t",
    "_ZnamSt11align_val_tRKSt9nothrow_t",
    "_ZdlPv",
    "_ZdaPv",
    "_ZdlPvm",
    "_ZdaPvm",
    "_ZdlPvRKSt9nothrow_t",
    "_ZdaPvRKSt9nothrow_t",
    "_ZdlPvSt11align_val_t",
    "_ZdaPvSt11align_val_t",
    "_ZdlPvmSt11align_val_t",
    "_ZdaPvmSt11align_val_t",
    "_ZdlPvSt11align_val_tRKSt9nothrow_t",
    "_ZdaPvSt11align_val_tRKSt9nothrow_t",
});

// Every form takes at most three words.
using Operator = void* (*)(uintptr_t, uintptr_t, uintptr_t);
constinit std::array<Operator, kOperators.size()> originals = {};
constinit std::atomic<bool> follows_operators{false};

// Falls back on the original operator when memory runs out, and for blocks that we have
// no record of.
template <size_t kIndex>
void* wrap_operator(uintptr_t first, uintptr_t second, uintptr_t third) {
  constexpr std::string_view kName = kOperators[kIndex];
  if constexpr (kName.starts_with("_Zn")) {
    constexpr bool kIsAligned = kName.find("align_val") != std::string_view::npos;
    if (void* const block = allocate_block(TENSAN_CALL_SITE(), first, kIsAligned ? second : 0))
      return block;
  } else if (free_if_recorded(TENSAN_CALL_SITE(),
                              reinterpret_cast<void*>(first))) {  // NOLINT(*-to-ptr)
    return nullptr;
  }
  return originals[kIndex](first, second, third);
}

constexpr auto kWrappers = []<size_t... kIndices>(std::index_sequence<kIndices...>) {
  return std::array{&wrap_operator<kIndices>...};
}(std::make_index_sequence<kOperators.size()>());

// Returns false unless the allocator's operators are the ones in use: a program's
// own override them.
bool find_originals() {
  if (!records_blocks() || allocator_module().find(kOperators[0]) == nullptr) return false;
  const OwnWork own_work;
  for (size_t i = 0; i < kOperators.size(); ++i) {
    if (!allocator_module().find(kOperators[i], originals[i])) continue;
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): they are literals.
    if (!allocator_module().contains(real_dlsym()(RTLD_DEFAULT, kOperators[i].data())))
      return false;
  }
  return true;
}

}  // namespace

void follow_allocator_operators(const Module& module) {
  constinit static std::atomic<bool> has_looked{false};
  if (!has_looked.exchange(true)) follows_operators = find_originals();
  if (!follows_operators || module == allocator_module()) return;
  SlotWriter writer;
  module.for_each_reference([&](const Module::Reference& reference) {
    if (reference.name[0] != '_' || reference.name[1] != 'Z') return;
    for (size_t i = 0; i < kOperators.size(); ++i) {
      if (kOperators[i] != reference.name || originals[i] == nullptr) continue;
      const bool is_unbound =
          module.contains(*reference.slot) && *reference.slot != module.find(reference.name);
      if (is_unbound || *reference.slot == reinterpret_cast<void*>(originals[i]))
        writer.write(reference.slot, reinterpret_cast<void*>(kWrappers[i]));
    }
  });
}

bool follows_allocator_operators() { return follows_operators; }

}  // namespace tensan::checker
