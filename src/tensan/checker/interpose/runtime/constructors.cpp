#include "tensan/checker/interpose/runtime/constructors.h"

#include <link.h>

#include "tensan/checker/core/elf.h"
#include "tensan/checker/interpose/runtime/stacks.h"

namespace tensan::checker {

// It remembers where on the stack the loader's return address is, and walks only if that has
// changed.
[[gnu::noinline]] bool is_under_loader(CallSite site) {
  constexpr uintptr_t kMostDepthBytes = uintptr_t{256} << 10;
  constinit thread_local uintptr_t slot = 0;
  constinit thread_local uintptr_t word = 0;
  if (slot - site.stack_pointer < kMostDepthBytes && *pointer_to<const uintptr_t>(slot) == word)
    return true;
  const Module loader(pointer_to(_r_debug.r_ldbase));
  while ((slot = quick_unwinder.step(site)) != 0 && !loader.contains(site.return_address)) {
  }
  word = slot != 0 ? *pointer_to<const uintptr_t>(slot) : 0;
  return may_be_in_constructors = slot != 0;
}

}  // namespace tensan::checker
