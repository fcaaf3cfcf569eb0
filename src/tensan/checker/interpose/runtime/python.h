// CPython, if the process has it.
#pragma once

#include "tensan/checker/core/elf.h"
#include "tensan/diag/unwind/script_stack.h"

namespace tensan::checker {

// Takes note of the module if it is the interpreter.
void look_for_python(const Module& module);

// All of these concern the calling thread, and are async-signal-safe.
bool is_in_python();
bool holds_interpreter_lock();
void read_python_stack(internal::ScriptStack& stack);
void* python_thread();  // Null outside Python.

// Of another thread, which stays as it is while this one holds the interpreter's lock.
void read_python_stack_of(void* thread, internal::ScriptStack& stack);

// Lets other Python threads run for a while, if `caller` is the interpreter itself. An extension
// module may count on their not running. Only the main thread does so, since at exit Python ends
// any other that asks for the lock back.
class PythonPause {
 public:
  explicit PythonPause(const void* caller);
  PythonPause(const PythonPause&) = delete;
  PythonPause& operator=(const PythonPause&) = delete;
  ~PythonPause();

 private:
  void* thread_state_ = nullptr;
};

}  // namespace tensan::checker
