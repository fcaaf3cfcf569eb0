#include "tensan/checker/interpose/stubs/bypass.h"

#include <sys/mman.h>

#include <atomic>
#include <vector>

#include "tensan/base/sys.h"
#include "tensan/checker/core/arena.h"
#include "tensan/checker/interpose/stubs/stubs.h"

namespace tensan::checker {
namespace {

constinit std::atomic<bool> is_bypassing{false};
constinit std::atomic<const void*> listed_library{nullptr};

// The library's GOT slots that lead to a stub, or may once they are bound. The list is kept for the
// latest library, since its relocations take far longer to search.
const std::vector<void**>& slots_to_stubs(const Module& library) {
  constinit static std::vector<void**>* slots = nullptr;
  if (slots == nullptr) slots = new std::vector<void**>();
  if (listed_library.exchange(library.begin()) == library.begin()) return *slots;
  slots->clear();
  library.for_each_reference([&](const Module::Reference& reference) {
    if (reference.is_for_calls || (!reference.is_variable && is_stub(*reference.slot)))
      slots->push_back(reference.slot);
  });
  return *slots;
}

// Other threads may be calling through the slot, so SlotWriter will not do: its write is not
// atomic.
void write_slot(const Module& library, void** slot, void* value) {
  const auto* const place = static_cast<const void*>(slot);
  void* const page = pointer_to(address_of(place) & ~(internal::page_bytes() - 1));
  const bool is_sealed = library.is_sealed(place);
  if (is_sealed && internal::sys::mprotect(page, 1, PROT_READ | PROT_WRITE) != 0) return;
  std::atomic_ref(*slot).store(value);
  if (is_sealed) internal::sys::mprotect(page, 1, PROT_READ);
}

}  // namespace

void bypass_stub(const Module& library, uint32_t stub, void* target) {
  const Module definer(target);
  const bool stays_loaded = definer && (definer == library || library.needs(definer));
  if (!stays_loaded || is_bypassing.exchange(true)) return;
  for (void** const slot : slots_to_stubs(library)) {
    if (std::atomic_ref(*slot).load(kRelaxed) == stub_address(stub))
      write_slot(library, slot, target);
  }
  is_bypassing = false;
}

void forget_bypassed_library() { listed_library = nullptr; }

}  // namespace tensan::checker
