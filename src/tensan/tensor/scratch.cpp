#include "tensan/tensor/scratch.h"

namespace tensan::internal {

Scratchpad::Scratchpad() = default;

Scratchpad::Scratchpad(const char* name, int64_t count, size_t element_bytes) {
  allocate(name, count, element_bytes);
}

Scratchpad::Scratchpad(const char* name, int64_t count, DType dtype)
    : Scratchpad(name, count, element_bytes(dtype)) {}

Scratchpad::~Scratchpad() = default;

std::byte* Scratchpad::allocate(const char* name, int64_t count, size_t element_bytes,
                                int64_t spare_count) {
  WorkspaceLayout layout;
  const size_t index = layout.add_entry(name, count, element_bytes);
  if (spare_count > 0) layout.reserve_tail(spare_count, element_bytes);
  return bytes_ = workspace_.emplace(layout).bytes(layout.id_, index).data();
}

}  // namespace tensan::internal
