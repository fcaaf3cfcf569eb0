#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "tensan/checker/core/quick_unwinder.h"
#include "tensan/checker/core/stack_store.h"

namespace tensan::checker {

// Recognises a stack that one thread has had before, several times faster than unwinding it.
//
// An entry says where on the stack each return address was. The stack is the same if they are all
// still there, and those loads do not depend on each other. If one differs, the frames inside it
// still match, so the word found is the true return address. It leads to the next entry to try.
//
// It starts as zeros. Only one thread may use it, and not from a signal handler at the same time.
class StackCache {
 public:
  // Returns the ID of the innermost `depth` frames from the site.
  [[gnu::always_inline]] StackId keep(const CallSite& site, size_t depth, QuickUnwinder& unwinder,
                                      StackStore& store) {
    uint64_t key = first_key(site, depth);
    for (size_t tries = 0; tries < StackStore::kMostFrames; ++tries) {
      const Entry& entry = entry_for(key);
      if (entry.key != key) break;
      const size_t count = entry.count;
      size_t frame = 0;
      while (frame < count && word_of(site, entry, frame) == entry.words[frame]) ++frame;
      if (frame == count) return entry.id;
      key = add_to_hash(key + frame, word_of(site, entry, frame));
    }
    return add(key, site, depth, unwinder, store);
  }

  // The same if the first entry has it, and otherwise 0.
  [[gnu::always_inline]] StackId find_at_once(const CallSite& site, size_t depth) {
    const uint64_t key = first_key(site, depth);
    const Entry& entry = entry_for(key);
    if (entry.key != key) return 0;
    // Two frames at a time. An odd last one is compared twice.
    for (size_t frame = 0; frame < entry.count; frame += 2) {
      if (word_of(site, entry, frame) != entry.words[frame] ||
          word_of(site, entry, frame + 1) != entry.words[frame + 1]) [[unlikely]]
        return 0;
    }
    return entry.id;
  }

 private:
  static constexpr int kIndexBits = 12;
  static constexpr size_t kCallers = StackStore::kMostFrames - 1;

  struct alignas(64) Entry {
    uint64_t key;
    StackId id;
    uint16_t count;
    // In both of these, the last frame is followed by a copy.
    std::array<uint16_t, kCallers + 1> places;  // In words above the site's stack pointer.
    std::array<uint32_t, kCallers + 1> words;   // The low half of what is there.
  };

  static uint64_t first_key(const CallSite& site, size_t depth) {
    return add_to_hash(address_of(site.return_address) + depth, site.stack_pointer);
  }

  Entry& entry_for(uint64_t key) { return entries_[key >> (64 - kIndexBits)]; }

  // The word may be in a part of a frame that ASan has poisoned.
  [[gnu::no_sanitize_address]] static uint32_t word_of(const CallSite& site, const Entry& entry,
                                                       size_t frame) {
    return static_cast<uint32_t>(
        pointer_to<const uintptr_t>(site.stack_pointer)[entry.places[frame]] & UINT32_MAX);
  }

  StackId add(uint64_t key, CallSite site, size_t depth, QuickUnwinder& unwinder,
              StackStore& store);

  std::array<Entry, size_t{1} << kIndexBits> entries_;
};

}  // namespace tensan::checker
