// Tells the user how to repeat a run that depended on a seed, if that run fails.
#pragma once

#include <string_view>

namespace tensan::internal {

// From now on a finding, a sanitizer report, a fatal signal that the program does not handle, or an
// exit status other than 0 prints `options` as the TENSAN_OPTIONS to use. The latest call counts.
void offer_replay(std::string_view options);

// Prints the latest offer, if there is one and it has not been printed. Async-signal-safe.
void print_replay() noexcept;

}  // namespace tensan::internal
