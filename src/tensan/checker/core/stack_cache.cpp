#include "tensan/checker/core/stack_cache.h"

namespace tensan::checker {

[[gnu::noinline]] StackId StackCache::add(uint64_t key, CallSite site, size_t depth,
                                          QuickUnwinder& unwinder, StackStore& store) {
  Entry& entry = entry_for(key);
  entry.key = 0;
  std::array<void*, StackStore::kMostFrames> addresses;
  addresses[0] = site.return_address;
  CallSite frame = site;
  uint16_t callers = 0;
  bool fits = true;
  for (uintptr_t slot = 0; callers + size_t{1} < depth && (slot = unwinder.step(frame)) != 0;) {
    const uintptr_t place = (slot - site.stack_pointer) / sizeof(uintptr_t);
    // The frame may be huge, or on another stack.
    fits = fits && place <= UINT16_MAX;
    entry.places[callers] = static_cast<uint16_t>(place & UINT16_MAX);
    if (fits) entry.words[callers] = word_of(site, entry, callers);
    addresses[++callers] = frame.return_address;
  }
  entry.count = callers;
  if (callers > 0) {
    entry.places[callers] = entry.places[callers - 1];
    entry.words[callers] = entry.words[callers - 1];
  }
  entry.id = store.keep(std::span(addresses).first(callers + size_t{1}));
  if (fits) entry.key = key;
  return entry.id;
}

}  // namespace tensan::checker
