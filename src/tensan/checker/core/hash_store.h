#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "tensan/checker/core/arena.h"

namespace tensan::checker {

// 0 is for none.
using StoreId = uint32_t;
inline constexpr int kStoreIdBits = 18;

// Keeps values for the life of the process, each under a small number. They are told apart by their
// 64-bit hashes alone, for speed. It takes no lock, and does not call malloc.
template <class Value>
class HashStore {
 public:
  static constexpr size_t kCapacity = (size_t{1} << kStoreIdBits) - 1;

  // Finds the value with this hash, or else has `fill(value)` make it. Equal hashes get one ID,
  // unless two threads are the first to add them at the same time. The result is 0 if the store is
  // full, or there is no memory.
  template <class Fill>
  StoreId keep(uint64_t hash, const Fill& fill) {
    std::atomic<StoreId>& chain = chains_[(hash >> 40) % chains_.size()];
    for (StoreId id = chain.load(std::memory_order_acquire); id != 0; id = entry(id).next) {
      if (entry(id).hash == hash) return id;
    }
    if (count_.load(kRelaxed) >= kCapacity) return 0;
    const StoreId id = count_.fetch_add(1) + 1;
    if (id > kCapacity || map_once(pages_[id / kEntriesInPage]) == nullptr) return 0;
    Entry& added = entry(id);
    added.hash = hash;
    fill(added.value);
    added.next = chain.load();
    while (!chain.compare_exchange_weak(added.next, id)) {
    }
    return id;
  }

  // The ID must not be 0.
  const Value& operator[](StoreId id) const { return entry(id).value; }

  size_t size() const { return count_.load(kRelaxed); }

 private:
  struct Entry {
    uint64_t hash;
    StoreId next;  // In its hash chain.
    Value value;
  };

  // Entries are mapped a page at a time, since most programs need few.
  static constexpr size_t kEntriesInPage = 2048;
  using Page = std::array<Entry, kEntriesInPage>;

  Entry& entry(StoreId id) const {
    return (*pages_[id / kEntriesInPage].load(kRelaxed))[id % kEntriesInPage];
  }

  std::array<std::atomic<Page*>, (kCapacity + 1) / kEntriesInPage> pages_ = {};
  std::array<std::atomic<StoreId>, size_t{1} << 16> chains_ = {};
  std::atomic<StoreId> count_{0};
};

}  // namespace tensan::checker
