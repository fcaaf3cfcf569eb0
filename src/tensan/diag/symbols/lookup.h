#pragma once

#include "tensan/findings/symbols.h"

namespace tensan::internal {

// Calls `use` with names for the stacks' addresses, outside a signal handler. The library has them
// from CachedSymbols. `tensan run`'s asks another process, so as not to bring libdw into a program.
void with_symbols(std::span<const StackView> stacks,
                  void (*use)(const Symbols&, const void* context), const void* context) noexcept;

template <class Use>
void with_symbols(std::span<const StackView> stacks, const Use& use) noexcept {
  constexpr auto kCall = [](const Symbols& symbols, const void* context) {
    (*static_cast<const Use*>(context))(symbols);
  };
  with_symbols(stacks, kCall, &use);
}

}  // namespace tensan::internal
