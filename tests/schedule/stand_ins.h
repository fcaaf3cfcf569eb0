// Stand-ins for what a scenario cannot use: OpenMP's runtime, reports, and TSan's view of a fork.
#pragma once

#include <string>
#include <vector>

namespace tensan::test {

// Each scheduled thread's default size for OpenMP teams, until it sets another.
inline constexpr int kOpenMpThreads = 8;

using Texts = std::vector<std::string>;

// From now on, findings are not printed and do not end the process.
void catch_findings();

// Those caught since the last call, each as "kind: message".
Texts take_findings();

// Makes tsan_lost_this_child() true in this process's descendants, in any build.
void pretend_that_tsan_loses_children();

}  // namespace tensan::test
