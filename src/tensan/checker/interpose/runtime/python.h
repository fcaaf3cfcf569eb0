// Access to the CPython interpreter, if the process has one.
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

// Reads another thread's frames. They cannot change while the calling thread holds
// the interpreter's lock.
void read_python_stack_of(void* thread, internal::ScriptStack& stack);

// Releases the interpreter's lock for a scope, so that other Python threads can run. It does so
// only if `caller` is in the interpreter itself, since an extension module may rely on holding
// the lock. And only on the main thread, since at exit Python ends any other thread that tries
// to retake it.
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
