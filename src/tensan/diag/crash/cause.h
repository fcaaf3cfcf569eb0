// Describes the signal or exception that is ending the process.
#pragma once

#include "tensan/base/text/writer.h"
#include "tensan/diag/crash/fatal_signals.h"
#include "tensan/diag/error.h"

namespace tensan::internal {

bool is_stack_overflow(const SignalEvent& event);

// Whether the program jumped to an address that holds no code.
bool is_wild_jump(const SignalEvent& event);

// Whether the program followed a bad pointer that is not null.
bool is_wild_access(const SignalEvent& event);

void describe_signal(Writer& out, const SignalEvent& event);

// "thread 123 'name'". A thread ID of 0 means this thread.
void describe_thread(Writer& out, pid_t thread = 0);

// "684 KiB" or "96 bytes".
void describe_size(Writer& out, uint64_t bytes);

// For the terminate handler. It allocates, and calls the exception's what(). Returns the exception
// if it is an Error.
const Error* describe_current_exception(Writer& out);

}  // namespace tensan::internal
