#include "tensan/base/sync/fork.h"
#include "tensan/diag/unwind/unwinder.h"

namespace tensan::internal {
namespace {

constinit ForkGate gate_of_unwinder(LockRank::kUnwinder);
const ForkRegistration kUnwinderRegistration = close_across_fork<gate_of_unwinder>();

}  // namespace

ForkGate& unwinder_gate() { return gate_of_unwinder; }

}  // namespace tensan::internal
