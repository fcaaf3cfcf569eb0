// The alternate signal stack, which a thread needs to handle its own stack overflow.
#pragma once

namespace tensan::checker {

// Gives the calling thread one. The program does not see it, and may replace it with its own.
void add_signal_stack();

}  // namespace tensan::checker
