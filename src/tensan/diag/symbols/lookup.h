#pragma once

#include "tensan/findings/symbols.h"

namespace tensan::internal {

// Calls `use` with names for the stacks' addresses. Not for signal handlers. The library
// implements this with CachedSymbols. The checker runs addr2line instead, so as not to load libdw
// into the user's program.
void with_symbols(std::span<const StackView> stacks,
                  void (*use)(const Symbols&, const void* context), const void* context);

template <class Use>
void with_symbols(std::span<const StackView> stacks, const Use& use) {
  constexpr auto kCall = [](const Symbols& symbols, const void* context) {
    (*static_cast<const Use*>(context))(symbols);
  };
  with_symbols(stacks, kCall, &use);
}

}  // namespace tensan::internal
