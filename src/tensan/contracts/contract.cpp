#include "tensan/contracts/contract.h"

#include <algorithm>

namespace tensan::contracts {

// The generator sorts the routines by name.
const Routine* find_routine(std::string_view name) {
  const auto name_of = [](const Routine& routine) { return routine.name.view(); };
  const auto found = std::ranges::lower_bound(routines(), name, {}, name_of);
  return found != routines().end() && name_of(*found) == name ? &*found : nullptr;
}

}  // namespace tensan::contracts
