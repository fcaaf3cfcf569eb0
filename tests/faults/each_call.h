// Fails the Nth system call of a scenario, for every N and in every way that the call can fail.
#pragma once

#include <functional>
#include <string>

#include "tensan/base/sys.h"
#include "tests/support/alone.h"

namespace tensan::test {

struct InjectedFault {
  // An interrupted call or a short transfer. Nothing may go wrong because of one.
  bool is_transient() const;

  std::string call;  // Empty in the run in which nothing fails.
  internal::sys::Fault fault;
};

// Runs `scenario` in a forked child once for each fault, and passes each outcome to `judge`. Calls
// in the child's own children count too. The child exits with the scenario's result.
void fail_each_call(const std::string& options, const std::function<int()>& scenario,
                    const std::function<void(const InjectedFault&, const Outcome&)>& judge);

// For a scenario: 0 if `body` returns. If it throws an Error, prints it and returns kRefused.
inline constexpr int kRefused = 2;
int status_of(const std::function<void()>& body);

}  // namespace tensan::test
