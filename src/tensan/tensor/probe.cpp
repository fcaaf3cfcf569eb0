#include "tensan/tensor/probe.h"

#include <fmt/format.h>

#include <atomic>
#include <cstring>

#include "tensan/diag/report.h"

namespace tensan::internal {

Probe::Probe() {
  constinit static std::atomic<uint64_t> count{0};
  id_ = count.fetch_add(1, std::memory_order_relaxed) + 1;
}

void Probe::note_allocation(void* block, size_t size_bytes) {
  ++live_blocks;
  if (fill) std::memset(block, std::to_integer<int>(*fill), size_bytes);
}

void Probe::note_tensor(uint64_t maker, size_t size_bytes) const {
  if (!forbids_other_tensors || maker == id_) return;
  report({.kind = kUndeclaredRead,
          .message = fmt::format("a kernel uses a tensor of {} bytes that is not one of its "
                                 "operands, so the engine cannot order its accesses",
                                 size_bytes),
          .stacks = {stack_at("", StackTrace::capture())},
          .hint = "make that tensor an input, or take scratch memory from a Workspace"});
}

}  // namespace tensan::internal
