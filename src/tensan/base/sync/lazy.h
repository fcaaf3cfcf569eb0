#pragma once

#include <array>
#include <memory>
#include <new>

#include "tensan/base/sanitizers/tsan.h"
#include "tensan/base/sync/atomic.h"

namespace tensan::internal {

// A process-wide object that is made on first use and never destroyed. A function-local static
// would hang a child that was forked while another thread was initialising it. This takes no lock:
// threads that race each make an object, and all but one discard theirs.
template <class T>
class Lazy {
 public:
  // `make` returns a std::unique_ptr<T>.
  template <class Make>
  T& get(const Make& make) {
    T* current = instance_.load(std::memory_order_acquire);
    if (current != nullptr) return *current;
    // Hidden from TSan, which would otherwise order every task that uses the object after the task
    // that happened to make it.
    const HiddenFromTsan hidden(TsanAudit::active());
    std::unique_ptr<T> fresh = make();
    const bool won = instance_.compare_exchange(current, fresh.get(), std::memory_order_acq_rel);
    return won ? *fresh.release() : *current;
  }

  // As get(), but while there is no memory to make the object, returns a default-constructed one.
  // T's default constructor must not allocate.
  template <class Make>
  // NOLINTNEXTLINE(bugprone-exception-escape): it blames fmt, whose formats are checked.
  const T& get_or_default(const Make& make) noexcept {
    try {
      return get(make);
    } catch (const std::bad_alloc&) {
      alignas(T) static std::array<std::byte, sizeof(T)> storage;
      static const T* const kDefault = new (storage.data()) T();
      return *kDefault;
    }
  }

  // Null if it has not been made.
  T* peek() const { return instance_.load(std::memory_order_acquire); }

 private:
  Atomic<T*> instance_{nullptr};
};

}  // namespace tensan::internal
