#pragma once

namespace tensan::internal {

// print_thread_stacks(). `own_caller` is the return address at which this thread's stack starts,
// or null to leave it out.
void list_threads(void* own_caller) noexcept;

}  // namespace tensan::internal
