// Runs the checks on one case, in this process.
#pragma once

#include <array>
#include <cstdint>

#include "tensan/check/reach.h"

namespace tensan::internal {

// The checks that the options ask for. Throws Error for an unknown name.
CheckSet asked_checks(const CheckOptions& options);

// asked_checks(), plus the bounds check unless the options skip it.
CheckSet chosen_checks(const CheckOptions& options);

// The checks that a small case gets in this round.
CheckSet checks_due(int64_t round);

// How far an audit has got. It is plain data, so that a parent process can read it after a crash.
struct Progress {
  Case current() const;

  DType dtype = {};
  int64_t size = 0;
  std::array<uint8_t, Case::kMostChoices> choices = {};
  size_t choice_count = 0;
  int check = -1;                    // Its index in kChecks; -1 while the arguments are made.
  std::array<char, 1024> call = {};  // As text.
  bool finished = false;
  Reaches reaches = {};                 // Over all the cases so far.
  std::array<char, 256> obstacle = {};  // Why the audit itself could not go on, if it could not.
};

// Builds the call from the arguments that the record's `sample` generates, on the audit's naive
// engine. If that fails, reports a finding and returns nullopt.
std::optional<OpCall> make_call(const OpRecord& record, const Case& source, double timeout_s,
                                Progress* progress = nullptr);

void audit_case(const OpRecord& record, const Case& source, CheckSet checks, double timeout_s,
                Progress* progress = nullptr);

std::string replay_command(const OpRecord& record, const Case* source, const CheckOptions& options);

}  // namespace tensan::internal
