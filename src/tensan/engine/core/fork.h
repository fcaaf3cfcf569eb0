// Carries every live engine across fork().
#pragma once

#include <memory>

namespace tensan::internal {

class Core;

void register_for_fork(std::shared_ptr<Core> core);
void unregister_for_fork(const std::shared_ptr<Core>& core) noexcept;

}  // namespace tensan::internal
