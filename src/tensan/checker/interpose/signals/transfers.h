// A signal that arrives when part of a blocking write is done makes it return a short count, even
// with SA_RESTART. If that signal is only the checker's, these hooks transfer the rest.
#pragma once

#include <cstdint>

namespace tensan::checker {

// For the handler of the checker's signal. `result` is that of the call which it has interrupted.
void note_interrupted_call(intptr_t result);

}  // namespace tensan::checker
